#include "engine/budget.h"

#include "base/clock.h"

/* Costs are estimates, and they miss what a probe does to the target's caches. */
#define SAFETY 0.6

#define REVIEW_PERIOD (50 * MILLISECOND)
#define LEAST_PERIOD MILLISECOND
#define MEMORY (200 * MILLISECOND)       /* how long "lately" is */
#define CREDIT_SPAN (400 * MILLISECOND)  /* credit is saved up for this long at most */
#define SAMPLE_LENGTH (10 * MILLISECOND) /* what a probe that wakes should be able to afford */
#define LONG_PAUSE (10 * MILLISECOND)    /* a longer one says nothing of the next */

static double share(const struct budget *budget)
{
    return SAFETY * budget->limit / 1e6;
}

static int64_t most_credit(const struct budget *budget)
{
    return (int64_t)(share(budget) * CREDIT_SPAN);
}

void budget_set_limit(struct budget *budget, uint32_t limit, uint64_t now)
{
    budget->limit = limit;
    budget->credit = most_credit(budget) / 4;
    budget->spent = budget->common = budget->pause = 0;
    budget->strained_length = budget->strained_cost = 0;
    budget->reviewed = now;
}

void budget_charge_pause(struct budget *budget, uint64_t length)
{
    budget_charge_nobody(budget, length);
    budget->pause = length < LONG_PAUSE ? length : LONG_PAUSE;
    budget->spent_since_pause = 0;
}

uint64_t budget_deadline(const struct budget *budget)
{
    if (!budget->spent && !budget->resting.len)
        return UINT64_MAX;
    bool is_overdrawn = budget->limit && budget->spent && (int64_t)budget->spent > budget->credit &&
                        budget_warrants_pause(budget);
    return budget->reviewed + (is_overdrawn ? LEAST_PERIOD : REVIEW_PERIOD);
}

static double rate_of(const struct budget *budget, const struct gauge *gauge, uint64_t amount)
{
    return (double)amount / (double)(budget->clock - gauge->since + 1);
}

static int hottest_last(const void *left, const void *right)
{
    double a = (*(struct gauge *const *)left)->cost_rate;
    double b = (*(struct gauge *const *)right)->cost_rate;
    return (a > b) - (a < b);
}

/* Those that stay may use half of the share; the other half pays for samples of the rest. */
static void rest_hottest(struct budget *budget, struct gauges *changed)
{
    vec_foreach(each, &budget->warm)
        (*each)->cost_rate = rate_of(budget, *each, (*each)->cost);
    vec_sort(&budget->warm, hottest_last);
    double total = 0;
    size_t kept = 0;
    vec_foreach(each, &budget->warm) {
        struct gauge *gauge = *each;
        total += gauge->cost_rate;
        /* One call says nothing of a rate. */
        if (total <= share(budget) / 2 || gauge->is_exempt || gauge->calls < 2) {
            budget->warm.items[kept++] = gauge;
            continue;
        }
        gauge->call_rate = rate_of(budget, gauge, gauge->calls);
        gauge->cost = gauge->calls = 0;
        gauge->is_listed = false;
        gauge->is_resting = true;
        vec_push(&budget->resting, gauge);
        vec_push(changed, gauge);
    }
    budget->warm.len = kept;
}

static void wake_some(struct budget *budget, struct gauges *changed)
{
    double left = (double)budget->credit;
    size_t count = 0;
    for (; count < budget->resting.len && (left > 0 || !budget->limit); count++) {
        struct gauge *gauge = budget->resting.items[count];
        left -= gauge->cost_rate * SAMPLE_LENGTH;
        gauge->is_resting = false;
        vec_push(changed, gauge);
    }
    for (size_t i = count; i < budget->resting.len; i++)
        budget->resting.items[i - count] = budget->resting.items[i];
    budget->resting.len -= count;
}

static void cool(struct budget *budget)
{
    size_t kept = 0;
    vec_foreach(each, &budget->warm) {
        struct gauge *gauge = *each;
        uint64_t age = budget->clock - gauge->since;
        if (age > MEMORY) {
            double factor = MEMORY / 2.0 / (double)age;
            gauge->cost = (uint64_t)((double)gauge->cost * factor);
            gauge->calls = (uint64_t)((double)gauge->calls * factor);
            gauge->since = budget->clock - MEMORY / 2;
        }
        gauge->is_listed = gauge->cost != 0;
        if (gauge->is_listed)
            budget->warm.items[kept++] = gauge;
    }
    budget->warm.len = kept;
}

static void share_common_cost(struct budget *budget)
{
    double total = 1;
    vec_foreach(each, &budget->warm)
        total += (double)(*each)->cost;
    vec_foreach(each, &budget->warm)
        (*each)->cost += (uint64_t)((double)budget->common * (double)(*each)->cost / total);
    budget->common = 0;
}

static void note_strain(struct budget *budget, uint64_t passed)
{
    if (budget->strained_length >= SECOND || passed > SECOND)
        budget->strained_length = budget->strained_cost = 0;
    if (passed > SECOND)
        return;
    budget->strained_length += passed;
    budget->strained_cost += budget->spent < passed ? budget->spent : passed;
}

void budget_review(struct budget *budget, uint64_t now, struct gauges *changed)
{
    uint64_t passed = now - budget->reviewed;
    uint64_t least = passed / 50; /* several threads together can spend more than passes */
    budget->clock += budget->spent + least < passed ? passed - budget->spent : least;
    budget->reviewed = now;
    note_strain(budget, passed);
    share_common_cost(budget);

    budget->credit += (int64_t)(share(budget) * (double)passed);
    if (budget->credit > most_credit(budget))
        budget->credit = most_credit(budget);
    budget->credit -= (int64_t)budget->spent;
    budget->spent = 0;
    if (budget->limit && budget->credit < 0 && budget_warrants_pause(budget))
        rest_hottest(budget, changed);
    else if (!budget->limit || budget->credit >= most_credit(budget) / 2)
        wake_some(budget, changed);
    cool(budget);
}

bool budget_can_judge(const struct budget *budget)
{
    return !budget->limit && budget->strained_length >= SECOND;
}

struct gauge *budget_culprit(const struct budget *budget, double pace, unsigned *percent)
{
    uint64_t length = (uint64_t)(pace * (double)budget->strained_length) + 1;
    if (budget->strained_cost <= length / 4)
        return NULL;
    struct gauge *costliest = NULL;
    vec_foreach(each, &budget->warm)
        if (!costliest || (*each)->cost > costliest->cost)
            costliest = *each;
    *percent = budget->strained_cost < length ? 100 * budget->strained_cost / length : 99;
    return costliest;
}

void budget_forget(struct budget *budget, struct gauge *gauge)
{
    if (gauge->is_listed)
        vec_remove_value(&budget->warm, gauge);
    if (gauge->is_resting)
        vec_remove_value(&budget->resting, gauge);
    *gauge = (struct gauge){0};
}

void budget_free(struct budget *budget)
{
    vec_free(&budget->warm);
    vec_free(&budget->resting);
}

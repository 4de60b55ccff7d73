/* The overhead budget against a simulated target, and ticks against the clock. */
#include "base/clock.h"
#include "check.h"
#include "engine/budget.h"
#include "engine/jump/ticks.h"

struct simulated {
    struct gauge gauge;
    uint64_t period; /* between calls, in steps of the target's work */
    uint64_t calls, seen, rests;
};

struct run {
    struct budget budget;
    uint64_t now, overhead;
    struct gauge *culprit;
    unsigned percent;
};

enum {
    STEP = 10 * MICROSECOND,
    HIT_COST = 20 * MICROSECOND,
};

static void simulate(struct run *run, struct simulated *probes, size_t count, uint64_t length)
{
    struct gauges changed = {0};
    for (uint64_t step = 0; step < length / STEP; step++) {
        run->now += STEP;
        for (struct simulated *probe = probes; probe < probes + count; probe++) {
            probe->calls += step % probe->period == 0;
            if (step % probe->period || probe->gauge.is_resting)
                continue;
            probe->seen++;
            run->now += HIT_COST;
            run->overhead += HIT_COST;
            budget_charge(&run->budget, &probe->gauge, HIT_COST, 1);
        }
        if (run->now >= budget_deadline(&run->budget))
            budget_review(&run->budget, run->now, &changed);
        if (budget_can_judge(&run->budget))
            run->culprit = budget_culprit(&run->budget, 1, &run->percent) ?: run->culprit;
        while (changed.len) {
            struct simulated *probe = (struct simulated *)vec_pop(&changed);
            probe->rests += probe->gauge.is_resting;
        }
    }
    vec_free(&changed);
}

TEST(hot_probes_are_sampled_and_cold_ones_left_alone)
{
    struct simulated probes[] = {{.period = 1}, {.period = 3}, {.period = 20}, {.period = 5000}};
    struct run run = {.now = SECOND};
    budget_set_limit(&run.budget, 25000, run.now);
    simulate(&run, probes, COUNT(probes), 10 * SECOND);
    CHECK(run.overhead < 10 * SECOND / 40 && run.overhead > 10 * SECOND / 100);
    for (int i = 0; i < 3; i++)
        CHECK(probes[i].rests > 5);
    CHECK(probes[3].seen == probes[3].calls);
    CHECK(probes[0].gauge.call_rate * STEP > 0.5 && probes[0].gauge.call_rate * STEP < 2);

    budget_set_limit(&run.budget, 0, run.now);
    simulate(&run, probes, COUNT(probes), SECOND / 10);
    CHECK(!run.budget.resting.len && !probes[0].gauge.is_resting);
    budget_free(&run.budget);
}

TEST(nothing_rests_within_the_limit)
{
    struct simulated probes[] = {{.period = 200}, {.period = 1000}};
    struct run run = {.now = SECOND};
    budget_set_limit(&run.budget, 25000, run.now);
    simulate(&run, probes, COUNT(probes), 3 * SECOND);
    CHECK(!probes[0].rests && !probes[1].rests);
    budget_free(&run.budget);
}

TEST(a_rest_waits_until_it_is_worth_a_pause)
{
    struct simulated probe = {.period = 1};
    struct run run = {.now = SECOND};
    budget_set_limit(&run.budget, 1000, run.now);
    budget_charge_pause(&run.budget, 400 * HIT_COST);
    simulate(&run, &probe, 1, SECOND / 10);
    CHECK(probe.rests == 1 && probe.seen >= 400 && probe.seen < 450);
    budget_free(&run.budget);
}

TEST(with_no_limit_the_costliest_probe_is_named)
{
    struct simulated probes[] = {{.period = 100}, {.period = 1}};
    struct run run = {.now = SECOND};
    simulate(&run, probes, 1, 2 * SECOND);
    CHECK(!run.culprit);
    simulate(&run, probes, 2, SECOND);
    CHECK(run.culprit == &probes[1].gauge);
    CHECK(run.percent > 60 && run.percent < 70 && !probes[1].rests);
    budget_free(&run.budget);
}

TEST(ticks_agree_with_the_clock)
{
    struct timebase timebase;
    timebase_start(&timebase, (struct instant){5000, SECOND});
    for (uint64_t second = 1; second < 10; second++) {
        /* Three ticks a nanosecond, and an idle hour on the way. */
        uint64_t passed = (second < 5 ? second : second + 3600) * SECOND;
        timebase_advance(&timebase, (struct instant){5000 + 3 * passed, SECOND + passed});
        uint64_t converted = timebase_convert(&timebase, 5000 + 3 * (passed - SECOND / 10));
        CHECK(converted - (SECOND + passed - SECOND / 10) <= 1);
    }
}

#include "engine/overhead.h"

#include "base/clock.h"
#include "engine/probes.h"
#include "model/plan.h"

#include <unistd.h>

static struct probe *probe_of(struct gauge *gauge)
{
    return (struct probe *)((char *)gauge - offsetof(struct probe, gauge));
}

void overhead_charge_stop(struct probe *probe, const struct thread *thread, unsigned calls)
{
    const struct plan *plan = probe->request.plan;
    uint64_t cost = thread_space(thread)->injected ? OVERHEAD_OF_STOP : OVERHEAD_OF_STOP_AND_STEP;
    if (calls && plan && plan->backtrace)
        cost += OVERHEAD_OF_BACKTRACE;
    overhead_charge(thread_engine(thread), probe, thread, cost, calls);
}

/* Arming the probes that were asked for is not what a limit can take back. */
void overhead_charge_pause(struct engine *engine, uint64_t length)
{
    if (engine->budget.limit && engine->is_running)
        budget_charge_pause(&engine->budget, length);
}

void overhead_report(struct engine *engine, struct probe *probe)
{
    uint64_t now = clock_now();
    if (!probe->resting_since || probe->removed)
        return;
    /* It is no one thread's event, and so is in no thread's order of time. */
    struct event event = {.kind = EVENT_THROTTLED,
                          .pid = probe->last_pid,
                          .ts = now,
                          .dur = now - probe->resting_since};
    event.count = (uint64_t)(probe->gauge.call_rate * (double)event.dur) + 1;
    probe->resting_since = now;
    engine->listener.hit(engine->listener.context, probe->request.owner, &event);
}

void overhead_report_all(struct engine *engine)
{
    vec_foreach(gauge, &engine->budget.resting)
        overhead_report(engine, probe_of(*gauge));
}

static struct pace_mark mark_pace(pid_t tid)
{
    struct pace_mark mark = {clock_now(), .tid = tid};
    if (!tid || !procfs_schedule(tid, &mark.thread) || !procfs_schedule(gettid(), &mark.tracer))
        mark.tid = 0;
    return mark;
}

/* The share of the time since the last call that other programs have not taken; 1 if unknown. */
static double measure_pace(struct engine *engine)
{
    struct pace_mark before = engine->pace_mark, now = mark_pace(before.tid);
    engine->pace_mark = mark_pace(engine->last_charged);
    if (!now.tid || now.thread.running < before.thread.running)
        return 1;
    double passed = (double)(now.time - before.time);
    double running = (double)(now.thread.running - before.thread.running);
    double queued = (double)(now.thread.queued - before.thread.queued) +
                    (double)(now.tracer.queued - before.tracer.queued);
    return (passed - queued > running ? passed - queued : running) / passed;
}

static void warn(struct engine *engine)
{
    if (engine->has_warned || !budget_can_judge(&engine->budget))
        return;
    unsigned percent;
    struct gauge *gauge = budget_culprit(&engine->budget, measure_pace(engine), &percent);
    if (!gauge || probe_of(gauge)->removed)
        return;
    engine->has_warned = true;
    engine->listener.slowed(engine->listener.context, probe_of(gauge)->request.owner, percent);
}

enum {
    MOST_UNDERESTIMATE = 4
};

static uint64_t processor_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

uint64_t overhead_begin_upkeep(const struct engine *engine)
{
    return engine->budget.limit ? processor_time() : 0;
}

void overhead_end_upkeep(struct engine *engine, uint64_t began)
{
    if (engine->budget.limit)
        engine->work_charged =
            began ? engine->work_charged + processor_time() - began : processor_time();
}

/* Cold caches and thousands of probes can make our work far dearer than its half of the estimates.
 */
static void charge_excess(struct engine *engine)
{
    struct budget *budget = &engine->budget;
    if (!budget->limit || !engine->is_running)
        return;
    uint64_t now = processor_time(), used = now - engine->work_charged;
    engine->work_charged = now;
    /* Beyond that it is the cost of merely waking, which no rest would save. */
    if (used > MOST_UNDERESTIMATE * budget->spent)
        used = MOST_UNDERESTIMATE * budget->spent;
    if (used > budget->spent / 2)
        budget_charge_nobody(budget, used - budget->spent / 2);
}

void overhead_review(struct engine *engine, uint64_t now)
{
    struct gauges changed = {0};
    charge_excess(engine);
    budget_review(&engine->budget, now, &changed);
    vec_foreach(gauge, &changed) {
        struct probe *probe = probe_of(*gauge);
        overhead_report(engine, probe);
        probe->resting_since = (*gauge)->is_resting ? now : 0;
        probe_note_rest(engine, probe);
    }
    vec_free(&changed);
    warn(engine);
}

void engine_set_max_overhead(struct engine *engine, uint32_t parts_per_million)
{
    uint64_t now = clock_now();
    budget_set_limit(&engine->budget, parts_per_million, now);
    overhead_review(engine, now);
}

#include "engine/overhead.h"

#include "base/clock.h"
#include "engine/probes.h"

static struct probe *probe_of(struct gauge *gauge)
{
    return (struct probe *)((char *)gauge - offsetof(struct probe, gauge));
}

/* Arming the probes that were asked for is not what a limit can take back. */
void overhead_charge_pause(struct engine *engine, uint64_t length)
{
    if (engine->budget.limit && engine->is_running)
        budget_charge(&engine->budget, NULL, length, 0);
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

static void warn(struct engine *engine)
{
    unsigned percent;
    struct gauge *gauge = engine->has_warned ? NULL : budget_culprit(&engine->budget, &percent);
    if (!gauge || probe_of(gauge)->removed)
        return;
    engine->has_warned = true;
    engine->listener.slowed(engine->listener.context, probe_of(gauge)->request.owner, percent);
}

void overhead_review(struct engine *engine, uint64_t now)
{
    struct gauges changed = {0};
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

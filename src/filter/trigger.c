#include "filter/trigger.h"

struct saved_call {
    uint64_t ts;
    const struct policy *policy;
    struct buffer values;
};

struct saved_calls {
    struct saved_call *items;
    size_t len, cap;
};

static void call_save(struct triggers *triggers, const struct policy *policy,
                      const struct event *enter)
{
    struct saved_calls *calls = map_get(&triggers->tracks, enter->track);
    if (!calls) {
        calls = NEW(struct saved_calls);
        map_put(&triggers->tracks, enter->track, calls);
    }
    struct saved_call call = {enter->ts, policy, {0}};
    buffer_add(&call.values, enter->values.data, enter->values.len);
    vec_push(calls, call);
}

/* Leaves `values` empty if the enter went unseen, which makes each of them unknown. */
static void call_take(struct triggers *triggers, const struct policy *policy,
                      const struct event *exit, struct buffer *values)
{
    struct saved_calls *calls = map_get(&triggers->tracks, exit->track);
    for (size_t i = calls ? calls->len : 0; i-- > 0;) {
        if (calls->items[i].ts != exit->ts - exit->dur || calls->items[i].policy != policy)
            continue;
        *values = calls->items[i].values;
        vec_remove(calls, i);
        break;
    }
    if (calls && !calls->len) {
        vec_free(calls);
        free(map_remove(&triggers->tracks, exit->track));
    }
}

static bool fires_at_exit(const struct clause *clause)
{
    return clause->guard && guard_needs_exit(clause->guard);
}

static unsigned fire_at_entry(struct triggers *triggers, const struct policy *policy,
                              const struct event *enter)
{
    unsigned fired = 0;
    bool waits = false;
    vec_foreach(clause, &policy->clauses) {
        unsigned actions = clause->rule->actions & ACTIONS_CONTROL;
        if (!actions)
            continue;
        if (enter->kind == EVENT_ENTER && fires_at_exit(clause))
            waits = true;
        else if (!clause->guard || guard_at_entry(clause->guard, enter) == VERDICT_TRUE)
            fired |= actions;
    }
    if (waits)
        call_save(triggers, policy, enter);
    return fired;
}

static unsigned fire_at_exit(struct triggers *triggers, const struct policy *policy,
                             const struct event *exit)
{
    SCOPED(buffer) struct buffer values = {0};
    call_take(triggers, policy, exit, &values);
    unsigned fired = 0;
    vec_foreach(clause, &policy->clauses) {
        unsigned actions = clause->rule->actions & ACTIONS_CONTROL;
        if (actions && fires_at_exit(clause) &&
            guard_at_exit(clause->guard, buffer_bytes(&values), exit) == VERDICT_TRUE)
            fired |= actions;
    }
    /* A call that is cut has not ended, and the recording that it would steer has. */
    return exit->how == EXIT_CUT ? 0 : fired;
}

unsigned triggers_fire(struct triggers *triggers, const struct policy *policy,
                       const struct event *event)
{
    if (!policy || !(policy->actions & ACTIONS_CONTROL))
        return 0;
    return event->kind == EVENT_EXIT ? fire_at_exit(triggers, policy, event)
                                     : fire_at_entry(triggers, policy, event);
}

void triggers_free(struct triggers *triggers)
{
    map_foreach(entry, &triggers->tracks) {
        struct saved_calls *calls = entry->value;
        vec_foreach(call, calls)
            buffer_free(&call->values);
        vec_free(calls);
        free(calls);
    }
    map_free(&triggers->tracks);
}

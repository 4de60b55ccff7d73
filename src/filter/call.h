/* An open call, and what the rules say of it alone. The filter weighs it with its neighbours. */
#pragma once

#include "filter/queue.h"

/** Where a call stands with respect to -F and -N. */
enum standing {
    STANDING_OUTSIDE,
    STANDING_ON_TRIAL, /* inside a call that a filter may turn out to match, at its exit */
    STANDING_INSIDE,
    STANDING_BARRED, /* inside -N */
};

/** What a call hands down. -D and -t are not here, so that a change to them applies at once. */
struct heritage {
    uint64_t least_duration; /* from time=, if `has_least_duration` */
    uint32_t level;          /* calls shown since the last -F or depth= */
    uint32_t depth;          /* from depth=; else 0 */
    uint8_t standing;
    bool has_least_duration;
};

struct call {
    uint64_t ts;
    const struct definition *definition;
    int32_t pid, tid;
    struct heritage heritage;
    uint32_t depth;     /* as it was sent, if it has no `enter` */
    bool is_shown;      /* or may yet be */
    bool leads_on;      /* to a kept call, which -t and -C keep it for */
    struct held *enter; /* NULL if it never waited */

    /* These matter only while the enter is in doubt. */
    const struct policy *policy;
    uint64_t least_duration;
    uint16_t doubts; /* the actions that wait for the exit */
    bool needs_caller;
    bool opens_trial;
    bool is_unseen_goal; /* -C keeps the path to it, though it is not selected or too deep */
};

/**
 * Fills in all of `call` that its entry decides; it comes with its caller's heritage. `policy` may
 * be NULL. Takes from `enter` a backtrace that no rule can still ask for.
 */
void call_judge(const struct filter_settings *settings, const struct policy *policy,
                struct event *enter, struct call *call);

/** The actions that apply in the end to a call with `doubts`. Settles its enter's backtrace. */
unsigned call_judge_exit(const struct call *call, const struct event *exit);

/** Whether the call's exit can still take its callees out of the trace. */
static inline bool call_judges_callees(const struct call *call)
{
    return call->doubts & (ACTION_NOTRACE | ACTION_FILTER);
}

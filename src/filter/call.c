#include "filter/call.h"

/* What a policy says about one call. */
struct ruling {
    unsigned actions; /* with ACTION_HIDE for a condition that stands alone and fails */
    unsigned doubts;
    uint32_t depth;
    uint64_t time;
};

/* `exit` is NULL at the entry. */
static struct ruling ruling_of(const struct policy *policy, const struct event *enter,
                               const struct event *exit)
{
    struct ruling ruling = {0};
    if (!policy)
        return ruling;
    ruling.actions = policy->hidden ? ACTION_HIDE : 0;
    vec_foreach(clause, &policy->clauses) {
        const struct rule *rule = clause->rule;
        unsigned actions = rule->actions ? rule->actions & ~ACTIONS_CONTROL : ACTION_HIDE;
        if (!actions)
            continue;
        enum verdict verdict = !clause->guard ? VERDICT_TRUE
                               : exit         ? guard_at_exit(clause->guard, enter->values, exit)
                                              : guard_at_entry(clause->guard, enter);
        if (verdict == VERDICT_UNKNOWN && !exit && enter->kind == EVENT_ENTER &&
            guard_needs_exit(clause->guard)) {
            ruling.doubts |= actions;
        } else if ((verdict == VERDICT_TRUE) == (rule->actions != 0)) {
            ruling.actions |= actions;
            ruling.depth = actions & ACTION_DEPTH ? rule->depth : ruling.depth;
            ruling.time = actions & ACTION_TIME ? rule->time : ruling.time;
        }
    }
    ruling.doubts &= ~ruling.actions;
    return ruling;
}

/* A backtrace is taken for every call, since the exit may ask for it. */
static void backtrace_settle(const struct policy *policy, unsigned actions, struct event *enter)
{
    if (policy && policy->actions & ~actions & ACTION_BACKTRACE) {
        enter->frames = NULL;
        enter->frame_count = 0;
    }
}

static void heritage_apply(struct heritage *heritage, const struct ruling *ruling)
{
    if (heritage->standing == STANDING_BARRED || ruling->actions & ACTION_NOTRACE)
        heritage->standing = STANDING_BARRED;
    else if (ruling->actions & ACTION_FILTER)
        heritage->standing = STANDING_INSIDE;
    else if (ruling->doubts & ACTION_FILTER && heritage->standing == STANDING_OUTSIDE)
        heritage->standing = STANDING_ON_TRIAL;

    if ((ruling->actions | ruling->doubts) & (ACTION_FILTER | ACTION_DEPTH)) {
        heritage->level = 0;
        heritage->depth = ruling->depth;
    }
    if (ruling->actions & ACTION_TIME) {
        heritage->least_duration = ruling->time;
        heritage->has_least_duration = true;
    }
}

void call_judge(const struct filter_settings *settings, const struct policy *policy,
                struct event *enter, struct call *call)
{
    struct ruling ruling = ruling_of(policy, enter, NULL);
    struct heritage *heritage = &call->heritage;
    call->opens_trial = heritage->standing == STANDING_OUTSIDE;
    heritage_apply(heritage, &ruling);
    call->opens_trial &= heritage->standing == STANDING_ON_TRIAL;
    if (heritage->standing == STANDING_INSIDE)
        ruling.doubts &= ~ACTION_FILTER;

    uint32_t depth = heritage->depth ? heritage->depth : settings->depth;
    bool is_wanted = heritage->standing == STANDING_OUTSIDE ? !(settings->actions & ACTION_FILTER)
                                                            : heritage->standing != STANDING_BARRED;
    call->is_shown =
        is_wanted && !(ruling.actions & ACTION_HIDE) && (!depth || heritage->level < depth);
    heritage->level += call->is_shown;

    call->is_unseen_goal = is_wanted && !call->is_shown &&
                           (ruling.actions | ruling.doubts) & ACTION_CALLER &&
                           (policy->hidden || !(ruling.actions & ACTION_HIDE));
    call->policy = policy;
    /* Outside -F there is nothing to show, but -N can still bar a callee that -F matches. */
    call->doubts = is_wanted                                ? ruling.doubts
                   : heritage->standing == STANDING_OUTSIDE ? ruling.doubts & ACTION_NOTRACE
                                                            : 0;
    call->needs_caller = settings->actions & ~ruling.actions & ACTION_CALLER;
    call->least_duration =
        heritage->has_least_duration ? heritage->least_duration : settings->least_duration;
    backtrace_settle(policy, ruling.actions | ruling.doubts, enter);
}

unsigned call_judge_exit(const struct call *call, const struct event *exit)
{
    unsigned actions = ruling_of(call->policy, &call->enter->event, exit).actions;
    backtrace_settle(call->policy, actions, &call->enter->event);
    return actions;
}

#include "filter/filter.h"

#include "base/map.h"
#include "filter/queue.h"

/* Where a call stands with respect to -F and -N. */
enum standing {
    STANDING_OUTSIDE,
    STANDING_ON_TRIAL, /* inside a call that a filter may turn out to match, at its exit */
    STANDING_INSIDE,
    STANDING_BARRED, /* inside -N */
};

/* What a call hands down. -D and -t are not here, so that a change to them applies at once. */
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

struct track {
    uint64_t id;
    VEC(struct call) calls;
    struct queue queue;
};

struct filter {
    struct outlet outlet;
    struct filter_settings settings;
    bool is_plain; /* the settings keep everything */
    struct map tracks;
    struct track *current; /* the only one that can be empty */
    uint64_t overflows;
};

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

/* Fills in all of `call` that its entry decides, given its caller's heritage. */
static void call_judge(const struct filter_settings *settings, const struct policy *policy,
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

/* Whether the call's exit can still take its callees out of the trace. */
static bool call_judges_callees(const struct call *call)
{
    return call->doubts & (ACTION_NOTRACE | ACTION_FILTER);
}

/* A call is kept, so the `count` calls at the bottom of the stack lead to it. */
static void keep_callers(struct track *track, size_t count)
{
    while (count-- > 0 && !track->calls.items[count].leads_on) {
        struct call *call = &track->calls.items[count];
        call->leads_on = true;
        if (call_judges_callees(call))
            return;
        if (call->enter && call->enter->state == HELD_IN_DOUBT && !call->doubts && call->is_shown)
            call->enter->state = HELD_KEPT;
    }
}

/* Sends what is ready, and gives up on the oldest doubts if too much waits behind them. */
static void track_flush(struct filter *filter, struct track *track)
{
    queue_flush(&track->queue, &filter->outlet);
    while (filter->outlet.held > FILTER_MAX_HELD && track->queue.first) {
        struct held *enter = track->queue.first;
        /* A hidden call waits only for its callees' sake: it is taken out, and they stay. */
        vec_foreach(call, &track->calls)
            if (call->enter == enter && !call->is_shown)
                queue_drop(&track->queue, &filter->outlet, TAKE(call->enter));
        if (track->queue.first == enter)
            enter->state = HELD_KEPT;
        filter->overflows++;
        queue_flush(&track->queue, &filter->outlet);
    }
}

/* Passes on a kept event. Returns its copy if it has to wait. */
static struct held *track_pass(struct filter *filter, struct track *track, struct event *event)
{
    if (track->queue.first)
        return queue_add(&track->queue, &filter->outlet, event, HELD_KEPT);
    queue_send(&track->queue, &filter->outlet, event);
    return NULL;
}

static void track_free(struct filter *filter, struct track *track)
{
    vec_foreach(call, &track->calls)
        if (call->enter)
            queue_drop(&track->queue, &filter->outlet, call->enter);
    while (track->queue.first)
        queue_drop(&track->queue, &filter->outlet, track->queue.first);
    vec_free(&track->calls);
    free(track);
}

static struct track *track_switch(struct filter *filter, uint64_t id)
{
    struct track *spare = NULL;
    if (filter->current && !filter->current->calls.len)
        spare = map_remove(&filter->tracks, filter->current->id);
    struct track *track = map_get(&filter->tracks, id);
    if (!track) {
        track = spare ? TAKE(spare) : NEW(struct track);
        track->id = id;
        map_put(&filter->tracks, id, track);
    }
    if (spare)
        track_free(filter, spare);
    return filter->current = track;
}

/* For an enter or an inline event, whose `call` is not on the stack yet. */
static void call_admit(struct filter *filter, struct track *track, const struct policy *policy,
                       struct event *event, struct call *call)
{
    call_judge(&filter->settings, policy, event, call);
    if (!call->is_shown && !call_judges_callees(call) && !call->is_unseen_goal)
        return;
    if (!call->doubts && !call->least_duration && !call->needs_caller) {
        keep_callers(track, track->calls.len);
        queue_flush(&track->queue, &filter->outlet);
        call->enter = call->is_shown ? track_pass(filter, track, event) : NULL;
        call->depth = event->depth;
    } else if (event->kind == EVENT_ENTER) {
        call->enter = queue_add(&track->queue, &filter->outlet, event, HELD_IN_DOUBT);
    }
    if (call->enter)
        call->enter->is_anchored = call->heritage.standing == STANDING_INSIDE;
}

static inline bool is_plain(const struct filter *filter, const struct track *track,
                            const struct policy *policy, const struct heritage *heritage)
{
    return filter->is_plain && !track->queue.first &&
           !(policy && (policy->clauses.len || policy->hidden)) && !heritage->depth &&
           !heritage->least_duration && heritage->standing != STANDING_BARRED;
}

static void track_enter(struct filter *filter, struct track *track, const struct policy *policy,
                        struct event *event)
{
    vec_reserve(&track->calls, 1);
    struct call *call = &track->calls.items[track->calls.len];
    /* Member by member: clearing the whole takes as long as all the rest of a plain call. */
    call->ts = event->ts;
    call->definition = event->definition;
    call->pid = event->pid;
    call->tid = event->tid;
    call->heritage = track->calls.len ? call[-1].heritage : (struct heritage){0};
    call->is_shown = true;
    call->leads_on = false;
    call->enter = NULL;
    call->doubts = 0;

    if (is_plain(filter, track, policy, &call->heritage)) {
        call->heritage.level++;
        call->depth = track->queue.depth;
        queue_send(&track->queue, &filter->outlet, event);
    } else {
        call_admit(filter, track, policy, event, call);
    }
    track->calls.len += event->kind == EVENT_ENTER;
}

/* Settles an enter that is in doubt, and what follows from that for its callees and callers. */
static bool call_is_kept(struct filter *filter, struct track *track, size_t index,
                         const struct event *exit)
{
    struct call *call = &track->calls.items[index];
    unsigned actions = 0;
    if (call->doubts) {
        actions = ruling_of(call->policy, &call->enter->event, exit).actions;
        backtrace_settle(call->policy, actions, &call->enter->event);
    }
    if (actions & ACTION_FILTER)
        for (struct held *held = call->enter; held; held = held->next)
            held->is_anchored = true;

    bool is_barred = actions & ACTION_NOTRACE;
    bool lost_trial = call->opens_trial && !(actions & ACTION_FILTER);
    if (is_barred || lost_trial) {
        queue_drop_callees(&track->queue, &filter->outlet, call->enter, !is_barred);
        return false;
    }
    bool is_wanted = call->leads_on || (exit->dur >= call->least_duration &&
                                        (!call->needs_caller || actions & ACTION_CALLER));
    bool is_kept = is_wanted && call->is_shown && !(actions & ACTION_HIDE);
    bool is_reached =
        is_wanted && call->is_unseen_goal && (call->policy->hidden || !(actions & ACTION_HIDE));
    if (is_kept || is_reached || call->leads_on)
        keep_callers(track, index);
    return is_kept;
}

static void exit_after_waiting(struct filter *filter, struct track *track, size_t index,
                               struct event *exit)
{
    struct held *enter = track->calls.items[index].enter;
    if (enter->state == HELD_SENT) {
        exit->depth = enter->event.depth;
        queue_drop(&track->queue, &filter->outlet, enter);
        track_pass(filter, track, exit);
    } else if (enter->state == HELD_KEPT || call_is_kept(filter, track, index, exit)) {
        enter->state = HELD_KEPT;
        enter->exit = queue_add(&track->queue, &filter->outlet, exit, HELD_KEPT);
        enter->exit->is_owed = false;
    } else {
        queue_drop(&track->queue, &filter->outlet, enter);
    }
}

static void call_end(struct filter *filter, struct track *track, size_t index, struct event *exit)
{
    const struct call *call = &track->calls.items[index];
    if (call->enter) {
        exit_after_waiting(filter, track, index, exit);
    } else if (call->is_shown) {
        exit->depth = call->depth;
        track_pass(filter, track, exit);
    }
}

static void track_exit(struct filter *filter, struct track *track, struct event *exit)
{
    size_t index = track->calls.len;
    do {
        if (index-- == 0)
            return;
    } while (track->calls.items[index].ts != exit->ts - exit->dur);

    call_end(filter, track, index, exit);
    if (index + 1 == track->calls.len)
        track->calls.len--;
    else
        vec_remove(&track->calls, index);
}

void filter_push(struct filter *filter, const struct policy *policy, struct event *event)
{
    /* Marks and notices may know only their thread. */
    uint64_t id = event->track ? event->track : (uint64_t)event->tid;
    struct track *track = filter->current;
    if (!track || track->id != id)
        track = track_switch(filter, id);

    if (event->kind == EVENT_EXIT)
        track_exit(filter, track, event);
    else if (event->kind == EVENT_ENTER || event->kind == EVENT_INLINE)
        track_enter(filter, track, policy, event);
    else
        track_pass(filter, track, event);
    if (track->queue.first)
        track_flush(filter, track);
}

bool filter_keeps_series(struct filter *filter, const struct policy *policy, struct series *series)
{
    const struct track *track = filter->current;
    if (!track || track->id != series->model.track)
        return false;
    series->model.depth = track->queue.depth;
    return is_plain(filter, track, policy,
                    track->calls.len ? &vec_last(&track->calls).heritage : &(struct heritage){0});
}

static void tracks_free(struct filter *filter)
{
    map_foreach(entry, &filter->tracks)
        track_free(filter, entry->value);
    map_free(&filter->tracks);
    filter->current = NULL;
}

/* Ends the call in the trace. It stays on the stack, for the sake of what it hands down. */
static void call_cut(struct filter *filter, struct track *track, size_t index, uint64_t ts)
{
    struct call *call = &track->calls.items[index];
    struct event exit = {.kind = EVENT_EXIT,
                         .how = EXIT_CUT,
                         .pid = call->pid,
                         .tid = call->tid,
                         .track = track->id,
                         .ts = ts > call->ts ? ts : call->ts,
                         .definition = call->definition};
    exit.dur = exit.ts - call->ts;
    call_end(filter, track, index, &exit);
    *call = (struct call){.ts = call->ts, .heritage = call->heritage};
}

static void track_cut(struct filter *filter, struct track *track, uint64_t ts)
{
    for (size_t index = track->calls.len; index-- > 0;) {
        call_cut(filter, track, index, ts);
        struct heritage *heritage = &track->calls.items[index].heritage;
        if (heritage->standing == STANDING_ON_TRIAL)
            heritage->standing = STANDING_OUTSIDE;
    }
    track_flush(filter, track);
}

static void track_cut_sent(struct filter *filter, struct track *track, uint64_t ts)
{
    struct queue *queue = &track->queue;
    queue_send_owed(queue, &filter->outlet);
    /* These exits go ahead of all that waits. */
    struct held *first = TAKE(queue->first);
    for (size_t index = track->calls.len; index-- > 0;) {
        const struct call *call = &track->calls.items[index];
        if (call->enter ? call->enter->state == HELD_SENT : call->is_shown)
            call_cut(filter, track, index, ts);
    }
    queue->first = first;
}

void filter_split(struct filter *filter, uint64_t ts, bool keep_doubts)
{
    map_foreach(entry, &filter->tracks)
        (keep_doubts ? track_cut_sent : track_cut)(filter, entry->value, ts);
}

void filter_cut(struct filter *filter, uint64_t ts)
{
    filter_split(filter, ts, false);
    tracks_free(filter);
}

struct filter *filter_new(filter_sink *sink, void *context)
{
    struct filter *filter = NEW(struct filter);
    filter->outlet = (struct outlet){sink, context, 0};
    filter->is_plain = true;
    return filter;
}

void filter_free(struct filter *filter)
{
    tracks_free(filter);
    free(filter);
}

void filter_configure(struct filter *filter, const struct filter_settings *settings)
{
    filter->settings = *settings;
    filter->is_plain = !settings->depth && !settings->least_duration &&
                       !(settings->actions & (ACTION_FILTER | ACTION_CALLER));
}

size_t filter_held(const struct filter *filter)
{
    return filter->outlet.held;
}

uint64_t filter_overflows(const struct filter *filter)
{
    return filter->overflows;
}

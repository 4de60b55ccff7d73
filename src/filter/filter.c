#include "filter/filter.h"

#include "base/map.h"
#include "filter/call.h"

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
    unsigned actions = call->doubts ? call_judge_exit(call, exit) : 0;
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

/*
 * The way from sessions to a consumer:
 *
 *     source -> range and threads -> pairing -> [filter] -> [sorter | pairing again] -> consumer
 *
 * Each session has its own stages up to the sorter, so that their tracks never mix.
 */
#include "analysis/reading.h"

#include "base/clock.h"
#include "calltree/sorter.h"
#include "filter/trigger.h"

#define FOLLOW_INTERVAL (50 * MILLISECOND)

struct scan {
    struct reading *reading;
    const struct consumer *consumer;
    struct output *output;
    bool is_narrowed; /* by time or by thread */
    bool is_paused, is_finished;
    struct sorter *sorter; /* NULL unless the consumer needs order */
    bool is_in_order;      /* the events that are passing need no sorting */
    struct stacks kept;
    uint64_t size, done;
};

struct feed {
    struct scan *scan;
    struct source *source; /* NULL once it has been read */
    size_t number, count;  /* among the feeds */
    struct stacks pairing;
    struct filter *filter;
    struct triggers triggers;
    uint64_t horizon;
};

static void deliver(void *context, const struct event *event)
{
    const struct consumer *consumer = ((struct scan *)context)->consumer;
    consumer->take(consumer->context, event, NULL, NULL);
}

static void to_sorter(void *context, const struct event *event, struct stack *stack UNUSED,
                      struct open_call *call UNUSED)
{
    struct feed *feed = context;
    if (feed->scan->is_in_order)
        deliver(feed->scan, event);
    else
        sorter_add(feed->scan->sorter, event->track ^ (uint64_t)feed->number << 48, event);
}

static void from_filter(void *context, const struct event *event)
{
    struct feed *feed = context;
    struct event copy = *event;
    if (feed->scan->sorter)
        to_sorter(feed, event, NULL, NULL);
    else
        stacks_push(&feed->scan->kept, &copy);
}

static void to_filter(void *context, const struct event *event, struct stack *stack UNUSED,
                      struct open_call *call UNUSED)
{
    struct feed *feed = context;
    struct scan *scan = feed->scan;
    const struct policy *policy =
        event->definition ? selection_policy(&scan->reading->selection, event->definition) : NULL;
    if (policy && event->kind == EVENT_THROTTLED && policy->hidden)
        return;
    unsigned actions = 0;
    if (policy && event->kind <= EVENT_INLINE && policy->actions & ACTIONS_CONTROL)
        actions = triggers_fire(&feed->triggers, policy, event);
    scan->is_paused &= !(actions & ACTION_TRACE_ON) || scan->is_finished;
    struct event copy = *event;
    if (!scan->is_paused)
        filter_push(feed->filter, policy, &copy);
    if (actions & (ACTION_TRACE_OFF | ACTION_FINISH)) {
        filter_cut(feed->filter, event->ts);
        scan->is_paused = true;
        scan->is_finished |= actions & ACTION_FINISH;
    }
}

static void feed_start(struct feed *feed, struct scan *scan, struct source *source)
{
    const struct reading *reading = scan->reading;
    const struct consumer *consumer = scan->consumer;
    feed->scan = scan;
    feed->source = source;
    source_narrow(source, reading->from, reading->to,
                  consumer->needs & NEED_VALUES || reading->selection.needs_values);
    feed->horizon = source_horizon(source);
    if (reading->selection.is_active) {
        feed->filter = filter_new(from_filter, feed);
        filter_configure(feed->filter, &reading->selection.settings);
        feed->pairing = (struct stacks){.sink = to_filter, .context = feed};
    } else if (scan->sorter) {
        feed->pairing = (struct stacks){.sink = to_sorter, .context = feed};
    } else {
        feed->pairing = scan->kept;
    }
}

static void feed_finish(struct feed *feed)
{
    struct reading *reading = feed->scan->reading;
    uint64_t end = source_end_ts(feed->source);
    feed->scan->is_in_order = false;
    stacks_cut(&feed->pairing, end < reading->to ? end : reading->to);
    reading->too_deep += feed->pairing.too_deep;
    if (feed->filter) {
        reading->unjudged += filter_overflows(feed->filter);
        filter_free(TAKE(feed->filter));
    }
    triggers_free(&feed->triggers);
    feed->scan->done += feed->source->size;
    source_rest(TAKE(feed->source));
}

static bool ids_allow(const struct ids *ids, int32_t id)
{
    vec_foreach(each, ids)
        if (*each == id)
            return true;
    return !ids->len;
}

/** A coroutine's call belongs to the thread that it entered on, wherever it exits. */
static bool is_wanted(const struct reading *reading, const struct event *event)
{
    const struct query *query = reading->query;
    if (event->ts < reading->from || event->ts > reading->to)
        return false;
    return !event->tid || event->kind == EVENT_EXIT ||
           (ids_allow(&query->pids, event->pid) && ids_allow(&query->tids, event->tid));
}

/** A rest that reaches past an end of the range is cut to fit. */
static void trim_rest(const struct reading *reading, struct event *event)
{
    uint64_t start = event->dur < event->ts ? event->ts - event->dur : 0;
    uint64_t from = start > reading->from ? start : reading->from;
    uint64_t to = event->ts < reading->to ? event->ts : reading->to;
    if (from >= to || to - from == event->dur)
        return;
    event->count = (uint64_t)((unsigned __int128)event->count * (to - from) / event->dur) ?: 1;
    event->ts = to;
    event->dur = to - from;
}

static void feed_events(struct feed *feed, struct event *events, size_t count)
{
    struct reading *reading = feed->scan->reading;
    bool is_narrowed = feed->scan->is_narrowed;
    feed->pairing.has_gaps = feed->source->is_damaged;
    for (struct event *event = events; event < events + count; event++) {
        if (is_narrowed && event->kind == EVENT_THROTTLED)
            trim_rest(reading, event);
        if (is_narrowed && !is_wanted(reading, event))
            continue;
        if (is_narrowed && event->tid && event->kind != EVENT_EXIT)
            reading->is_beside_all = false;
        /* Each tracer counts its coroutines from 1. */
        if (event->track >= TRACK_FIRST_COROUTINE)
            event->track = TRACK_FIRST_COROUTINE +
                           (event->track - TRACK_FIRST_COROUTINE) * feed->count + feed->number;
        if (event->kind == EVENT_LOST)
            reading->lost += event->count;
        else if (event->kind == EVENT_THROTTLED)
            reading->throttled += event->count;
        stacks_push(&feed->pairing, event);
    }
}

static bool is_stopped(const struct scan *scan)
{
    return scan->output->is_over || scan->is_finished || *scan->reading->query->interrupted;
}

/** Reads a stretch, or returns false. No other feed has an event to come before `others`. */
static bool feed_step(struct feed *feed, uint64_t others)
{
    struct scan *scan = feed->scan;
    struct stretch stretch;
    if (!source_advance(feed->source, &stretch))
        return false;
    uint64_t next = source_horizon(feed->source);
    scan->is_in_order = scan->sorter && sorter_is_empty(scan->sorter) && !feed->filter &&
                        stretch.in_order && stretch.max_ts <= next && stretch.max_ts <= others;
    struct event *events;
    for (size_t count; (count = source_events(feed->source, &events));)
        feed_events(feed, events, count);
    /* What the filter holds is still to come, and so are the cuts at the end. */
    if (!feed->filter || !filter_held(feed->filter)) {
        next = source_horizon(feed->source);
        feed->horizon = next < feed->source->latest_ts ? next : feed->source->latest_ts;
    }
    if (scan->sorter)
        sorter_release(scan->sorter, feed->horizon < others ? feed->horizon : others);
    output_progress(scan->output, scan->done + feed->source->done, scan->size);
    return true;
}

/** Returns false if nothing more can come. */
static bool feed_wait(struct feed *feed)
{
    struct scan *scan = feed->scan;
    if (!scan->reading->query->follow || !feed->source->is_live ||
        feed->source->latest_ts > scan->reading->to)
        return false;
    if (scan->sorter)
        sorter_release(scan->sorter, UINT64_MAX);
    if (scan->consumer->pause)
        scan->consumer->pause(scan->consumer->context);
    output_wait(scan->output, FOLLOW_INTERVAL);
    source_refresh(feed->source);
    return true;
}

/** A feed that has run dry is ended first. Without a sorter, one session is read after another. */
static struct feed *next_feed(const struct scan *scan, struct feed *feeds, size_t count,
                              uint64_t *others)
{
    struct feed *best = NULL;
    uint64_t least = *others = UINT64_MAX;
    for (struct feed *feed = feeds; feed < feeds + count; feed++) {
        if (!feed->source)
            continue;
        uint64_t next = source_horizon(feed->source);
        if (!scan->sorter || next == UINT64_MAX) {
            *others = 0;
            return feed;
        }
        if (!best || next < least) {
            best = feed;
            least = next;
        }
    }
    for (struct feed *feed = feeds; feed < feeds + count; feed++)
        if (feed->source && feed != best && feed->horizon < *others)
            *others = feed->horizon;
    return best;
}

static void scan_sources(struct scan *scan, struct source *const *sources, size_t count)
{
    AUTO_FREE struct feed *feeds = xcalloc(count, sizeof *feeds);
    for (size_t i = 0; i < count; i++) {
        feeds[i] = (struct feed){.number = i, .count = count};
        feed_start(&feeds[i], scan, sources[i]);
        scan->size += sources[i]->size;
    }
    uint64_t others;
    for (struct feed *feed; (feed = next_feed(scan, feeds, count, &others));)
        if (is_stopped(scan) || !(feed_step(feed, others) || feed_wait(feed)))
            feed_finish(feed);
    if (scan->sorter)
        sorter_release(scan->sorter, UINT64_MAX);
}

void reading_scan(struct reading *reading, const struct consumer *consumer, struct output *output)
{
    const struct query *query = reading->query;
    struct scan scan = {
        reading,
        consumer,
        output,
        .is_narrowed = query->from.given || query->to.given || query->pids.len || query->tids.len,
        .is_paused = query->filters->start_paused,
        .kept = {.sink = consumer->take,
                 .context = consumer->context,
                 .keeps_values = consumer->needs & NEED_ENTRY_VALUES},
    };
    AUTO(sorter)
    struct sorter *sorter = consumer->needs & NEED_TIME_ORDER ? sorter_new(deliver, &scan) : NULL;
    scan.sorter = sorter;
    reading->is_beside_all = scan.is_narrowed;
    scan_sources(&scan, reading->sources.items, reading->sources.len);
    for (struct source *next; !is_stopped(&scan) && (next = reading_extend(reading));)
        scan_sources(&scan, &next, 1);
    stacks_free(&scan.kept);
    output_hide_progress(output);
}

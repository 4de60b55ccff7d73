#include "session/recording.h"

#include "base/clock.h"
#include "base/say.h"
#include "session/notes.h"

/* How long --count waits for the calls that it has counted to return. */
#define COUNT_GRACE SECOND

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Makes the engine return, so that recording_tend and recording_arm run before the thread does. */
static void ask_for_attention(struct recording *recording)
{
    engine_yield(recording->targets->engine);
}

static bool quota_passes(struct recording *recording, const struct event *event)
{
    struct quota *quota = &recording->quota;
    if (!quota_admits(quota, event))
        return false;
    if (quota_is_spent(quota) && recording_is_active(recording)) {
        recording->since = NEVER;
        recording->end_at = earlier(recording->end_at, clock_now() + COUNT_GRACE);
        recording->needs_arming = true;
        ask_for_attention(recording);
    } else if (quota_is_spent(quota) && !quota->open) {
        ask_for_attention(recording);
    }
    return true;
}

static inline void write_event(struct recording *recording, const struct event *event)
{
    recording->newest_ts = later(recording->newest_ts, event->ts);
    if (recording->viewer.show)
        recording->viewer.show(recording->viewer.context, event);
    struct store *store = recording->store;
    if (!store) {
        if (recording->ring)
            ring_add(recording->ring, event);
        return;
    }
    /* A call that the filter held back can be older than the rotation that it lands after. */
    if (event->ts < recording->start_ts) {
        recording->start_ts = event->ts;
        store_set_start(store, event->ts);
    }
    store_write(store, event);
    /* With notes that fill it by themselves, there would be a session for every call. */
    if (recording->rotate_size)
        recording->is_full =
            store_totals(store).bytes >= later(recording->rotate_size, 2 * recording->notes_size);
}

static void keep_event(void *context, const struct event *event)
{
    struct recording *recording = context;
    if ((recording->quota.is_set || recording->quota.refused.len) &&
        !quota_passes(recording, event))
        return;
    struct event shown;
    if (event->kind <= EVENT_INLINE && watch_of(event->definition)->has_hidden_fields) {
        shown = *event;
        shown.values = watch_shown_values(event);
        event = &shown;
    }
    write_event(recording, event);
}

size_t recording_add_series(struct recording *recording, const struct watch *watch,
                            struct series *series)
{
    if (!recording->store || recording->viewer.show || recording->rotate_size ||
        recording->quota.is_set || recording->quota.refused.len || watch->has_hidden_fields ||
        series->times[0] < later(recording->since, recording->start_ts) ||
        !filter_keeps_series(recording->filter, &watch->policy, series))
        return 0;
    size_t count = store_write_series(recording->store, series);
    if (count)
        recording->newest_ts = later(recording->newest_ts, series->times[2 * count - 1]);
    return count;
}

struct recording *recording_new(char *base, unsigned channel, struct targets *targets, int bell)
{
    struct recording *recording = NEW(struct recording);
    recording->since = recording->rotate_at = recording->end_at = NEVER;
    recording->filter = filter_new(keep_event, recording);
    recording->targets = targets;
    recording->watches = (struct watch_list){.recording = recording, .channel = channel};
    archive_init(&recording->archive, base, bell);
    return recording;
}

void recording_discard(struct recording *recording)
{
    recording->since = NEVER;
    if (recording->store)
        archive_discard(&recording->archive, TAKE(recording->store));
    if (recording->ring)
        ring_free(TAKE(recording->ring));
}

void recording_free(struct recording *recording)
{
    recording_discard(recording);
    archive_free(&recording->archive);
    filter_free(recording->filter);
    triggers_free(&recording->triggers);
    watches_free(&recording->doomed);
    watch_list_free(&recording->watches);
    spec_set_free(&recording->spec);
    quota_free(&recording->quota);
    error_free(recording->failure);
    free(recording);
}

void recording_add_spec(struct recording *recording, const char *text)
{
    struct event event = {
        .kind = EVENT_SPEC,
        .pid = recording->targets->pids.items[0],
        .ts = clock_now(),
        .text = bytes_of_text(text),
    };
    if (recording_is_open(recording))
        write_event(recording, &event);
}

static void fail(struct recording *recording, struct error *err)
{
    recording->failure = error_first(recording->failure, err);
}

/* A new session with its notes, or NULL after a failure. */
static struct store *store_next(struct recording *recording)
{
    struct store *store = NULL;
    fail(recording, archive_create(&recording->archive, recording->targets->command_line, &store));
    if (store)
        notes_write_all(store, recording->targets, &recording->spec, &recording->watches);
    return store;
}

static void store_begin(struct recording *recording, struct store *store, uint64_t ts)
{
    recording->store = store;
    recording->start_ts = ts;
    recording->warning_count = 0;
    recording->is_full = false;
    store_set_start(store, ts);
    recording->notes_size = store_totals(store).bytes;
    archive_prune(&recording->archive);

    /* No target is served while a rotation is due, so a slow one must leave some time. */
    uint64_t period = recording->rotate_time;
    recording->rotate_at = period ? later(ts + period, clock_now() + period / 2) : NEVER;
}

/* Ends the open calls as `cut`. Returns a time that no recorded event is after. */
static uint64_t cut_calls(struct recording *recording, uint64_t ts, bool goes_on)
{
    ts = later(ts, recording->newest_ts);
    filter_split(recording->filter, ts, goes_on);
    return recording->newest_ts = later(ts, recording->newest_ts);
}

static void session_open(struct recording *recording, uint64_t ts)
{
    if (recording->ring_size) {
        recording->ring = ring_new(recording->ring_size);
        recording->doomed_position = 0;
    } else {
        struct store *store = store_next(recording);
        if (!store)
            return;
        store_begin(recording, store, ts);
    }
    if (recording->duration)
        recording->end_at = ts + recording->duration;
    recording->duration = 0;
}

static void session_close(struct recording *recording, uint64_t ts)
{
    recording->since = NEVER;
    ts = cut_calls(recording, ts, false);
    if (recording->store)
        archive_finish(&recording->archive, TAKE(recording->store), NULL, ts);
    else
        ring_free(TAKE(recording->ring));
    recording->rotate_at = recording->end_at = NEVER;
    recording->is_full = false;
    if (!recording->count_finishes)
        quota_set(&recording->quota, 0, ts);
}

static void snapshot(struct recording *recording, uint64_t ts)
{
    struct store *store = store_next(recording);
    if (!store)
        return;
    ts = later(ts, recording->newest_ts);
    archive_finish(&recording->archive, store, ring_take(recording->ring, ts), ts);
    archive_prune(&recording->archive);
}

/* Also goes from the disk to the ring or back, if --ring has changed. No probe changes. */
static void session_rotate(struct recording *recording, uint64_t ts)
{
    if (recording->ring && recording->ring_size) {
        snapshot(recording, ts);
        return;
    }
    struct store *next = recording->ring_size ? NULL : store_next(recording);
    if (!next && !recording->ring_size) {
        session_close(recording, ts);
        return;
    }
    ts = cut_calls(recording, ts, true);
    if (recording->store)
        archive_finish(&recording->archive, TAKE(recording->store), NULL, ts);
    else
        ring_free(TAKE(recording->ring));
    recording->rotate_at = NEVER;
    recording->is_full = false;
    if (next)
        store_begin(recording, next, ts);
    else
        session_open(recording, ts);
}

void recording_steer(struct recording *recording, unsigned actions, uint64_t ts)
{
    bool was_active = recording_is_active(recording), was_open = recording_is_open(recording);
    bool was_paused = recording->is_paused;
    if (was_open && actions & (ACTION_SESSION_STOP | ACTION_FINISH | ACTION_SNAPSHOT))
        engine_take_stock(recording->targets->engine);
    if (actions & ACTION_SNAPSHOT && recording->ring)
        snapshot(recording, ts);
    if (actions & ACTION_FINISH) {
        recording->is_finished = recording_is_first(recording);
        actions = (actions | ACTION_SESSION_STOP) & ~ACTION_SESSION_START;
    }
    if (was_open && (actions & ACTIONS_ROTATE) == ACTIONS_ROTATE)
        session_rotate(recording, ts);
    else if (was_open && actions & ACTION_SESSION_STOP)
        session_close(recording, ts);
    else if (!was_open && actions & ACTION_SESSION_START && !recording->is_finished)
        session_open(recording, ts);

    if (actions & (ACTION_TRACE_ON | ACTION_TRACE_OFF))
        recording->is_paused = actions & ACTION_TRACE_OFF;
    bool is_active =
        recording_is_open(recording) && !recording->is_paused && !quota_is_spent(&recording->quota);
    if (is_active && !was_active) {
        recording->since = later(ts, recording->newest_ts);
    } else if (recording->is_paused && recording_is_active(recording)) {
        recording->since = NEVER;
        cut_calls(recording, ts, false);
    }
    recording->needs_arming |= is_active != was_active ||
                               recording_is_open(recording) != was_open ||
                               recording->is_paused != was_paused;
    if (recording->needs_arming || recording->failure)
        ask_for_attention(recording);
}

/* A call that starts the recording is in it, as is one that ends it; one that pauses it is not. */
void recording_add_steering(struct recording *recording, const struct watch *watch,
                            struct event *event)
{
    unsigned actions = triggers_fire(&recording->triggers, &watch->policy, event);
    unsigned first = 0;
    if (event->kind != EVENT_EXIT) {
        first = actions & (ACTION_SESSION_START | ACTION_TRACE_ON | ACTION_TRACE_OFF);
        first |= first & ACTION_SESSION_START ? actions & ACTION_SESSION_STOP : 0;
    }
    if (first)
        recording_steer(recording, first, event->ts);
    recording_add(recording, &watch->policy, event);
    if (actions & ~first)
        recording_steer(recording, actions & ~first, event->ts);
}

void recording_align(struct recording *recording, bool is_new_session, uint64_t ts)
{
    if (recording_is_active(recording))
        recording->since = ts;
    if (!is_new_session || !recording->store)
        return;
    if (recording->end_at != NEVER)
        recording->end_at += ts - recording->start_ts;
    store_begin(recording, recording->store, ts);
}

/* The triggers that can do something while nothing is being recorded. */
static unsigned idle_actions(const struct recording *recording)
{
    if (quota_is_spent(&recording->quota))
        return 0;
    unsigned actions = ACTION_FINISH;
    actions |= recording->is_paused ? ACTION_TRACE_ON : ACTION_TRACE_OFF;
    actions |= recording_is_open(recording) ? ACTION_SESSION_STOP : ACTION_SESSION_START;
    return actions | (recording->ring ? ACTION_SNAPSHOT : 0);
}

static void watches_arm(struct recording *recording)
{
    watch_list_arm(&recording->watches, recording->targets->engine, recording_is_active(recording),
                   idle_actions(recording));
}

void recording_update(struct recording *recording, bool is_ending)
{
    struct watches added = {0};
    watch_list_update(&recording->watches, &recording->spec, recording->targets, &added);
    vec_foreach(watch, &added)
        if (recording->store && !is_ending)
            notes_write_watch(recording->store, *watch);
    vec_free(&added);

    struct filter_settings settings = recording->spec.scalars.filter;
    settings.actions = recording->watches.actions | spec_set_awaited_actions(&recording->spec);
    filter_configure(recording->filter, &settings);
    watches_arm(recording);
}

/*
 * The return of an open call costs a stop to every thread that passes there, so an idle base
 * forgets its calls: unless a filter or a trigger depends on them, or --count waits for them.
 */
static bool needs_open_calls(const struct recording *recording)
{
    unsigned inherited = ACTION_FILTER | ACTION_NOTRACE | ACTION_DEPTH | ACTION_TIME;
    return recording_is_active(recording) || quota_is_spent(&recording->quota) ||
           recording->spec.scalars.filter.depth ||
           recording->watches.actions & (inherited | idle_actions(recording));
}

void recording_arm(struct recording *recording)
{
    recording->needs_arming = false;
    watches_arm(recording);
    if (needs_open_calls(recording))
        return;
    engine_drop_calls(recording->targets->engine, recording->watches.channel);
    filter_cut(recording->filter, recording->newest_ts);
    triggers_free(&recording->triggers);
}

/* Frees the watches that no call, no waiting event and no snapshot refers to any more. */
static void sweep(struct recording *recording)
{
    if (!recording->doomed.len && recording->watches.retired.len &&
        !filter_held(recording->filter)) {
        watch_list_collect(&recording->watches, &recording->doomed);
        recording->doomed_position = recording->ring ? ring_position(recording->ring) : 0;
    }
    const struct worker *worker = recording->archive.worker;
    if (recording->doomed.len && worker_has_done(worker, worker_last(worker)) &&
        (!recording->ring || ring_has_passed(recording->ring, recording->doomed_position)))
        watches_free(&recording->doomed);
}

void recording_tend(struct recording *recording, uint64_t now)
{
    struct error *err = recording->store ? store_tick(recording->store, now) : NULL;
    bool is_counted = quota_is_spent(&recording->quota) && recording_is_open(recording);
    if (err) {
        fail(recording, err);
        recording_steer(recording, ACTION_SESSION_STOP, now);
    } else if (now >= recording->end_at || (is_counted && !recording->quota.open)) {
        recording_steer(recording, ACTION_SESSION_STOP, now);
    } else if (recording->is_full || now >= recording->rotate_at) {
        recording_steer(recording, ACTIONS_ROTATE, now);
    }
    if (quota_is_spent(&recording->quota) && !recording_is_open(recording))
        recording->is_finished = true;

    if (filter_overflows(recording->filter) && !recording->overflows_said) {
        recording->overflows_said = true;
        say("a call was kept without being judged, since over %zu MB of its callees waited for its "
            "return; trace fewer functions, or use -D",
            FILTER_MAX_HELD >> 20);
    }
    sweep(recording);
}

struct mishaps recording_take_mishaps(struct recording *recording)
{
    struct archive *archive = &recording->archive;
    struct mishaps mishaps = archive_take_mishaps(archive);
    say_error(TAKE(mishaps.deleting));
    if (mishaps.placing && recording->store && archive_has_refused(archive, recording->store))
        recording_steer(recording, ACTION_SESSION_STOP, clock_now());
    return mishaps;
}

uint64_t recording_deadline(const struct recording *recording)
{
    uint64_t deadline = earlier(recording->rotate_at, recording->end_at);
    return recording->store ? earlier(deadline, store_deadline(recording->store)) : deadline;
}

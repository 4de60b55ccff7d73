#include "session/steering.h"

#include "base/clock.h"
#include "session/notes.h"

/* A new session with its notes, or NULL after a failure. */
static struct store *store_next(struct recording *recording)
{
    struct store *store = NULL;
    struct error *err =
        archive_create(&recording->archive, recording->targets->command_line, &store);
    recording->failure = error_first(recording->failure, err);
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
    recording->rotate_at = period ? clock_later(ts + period, clock_now() + period / 2) : NEVER;
}

/* Ends the open calls as `cut`. Returns a time that no recorded event is after. */
static uint64_t cut_calls(struct recording *recording, uint64_t ts, bool goes_on)
{
    ts = clock_later(ts, recording->newest_ts);
    filter_split(recording->filter, ts, goes_on);
    return recording->newest_ts = clock_later(ts, recording->newest_ts);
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

static void session_end(struct recording *recording, uint64_t ts)
{
    if (recording->store)
        archive_finish(&recording->archive, TAKE(recording->store), NULL, ts);
    else
        ring_free(TAKE(recording->ring));
    recording->rotate_at = NEVER;
    recording->is_full = false;
}

static void session_close(struct recording *recording, uint64_t ts)
{
    recording->since = NEVER;
    ts = cut_calls(recording, ts, false);
    session_end(recording, ts);
    recording->end_at = NEVER;
    if (!recording->count_finishes)
        quota_set(&recording->quota, 0, ts);
}

static void snapshot(struct recording *recording, uint64_t ts)
{
    struct store *store = store_next(recording);
    if (!store)
        return;
    ts = clock_later(ts, recording->newest_ts);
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
    session_end(recording, ts);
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
        recording->since = clock_later(ts, recording->newest_ts);
    } else if (recording->is_paused && recording_is_active(recording)) {
        recording->since = NEVER;
        cut_calls(recording, ts, false);
    }
    recording->needs_arming |= is_active != was_active ||
                               recording_is_open(recording) != was_open ||
                               recording->is_paused != was_paused;
    if (recording->needs_arming || recording->failure)
        recording_ask_attention(recording);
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

#include "session/recording.h"

#include "base/clock.h"
#include "base/say.h"
#include "session/intake.h"
#include "session/notes.h"

struct recording *recording_new(char *base, unsigned channel, struct targets *targets, int bell)
{
    struct recording *recording = NEW(struct recording);
    recording->since = recording->rotate_at = recording->end_at = NEVER;
    recording->filter = filter_new(recording_keep, recording);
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
        recording->failure = error_first(recording->failure, err);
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
    uint64_t deadline = clock_earlier(recording->rotate_at, recording->end_at);
    return recording->store ? clock_earlier(deadline, store_deadline(recording->store)) : deadline;
}

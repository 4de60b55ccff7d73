#include "session/intake.h"

#include "base/clock.h"

/* How long --count waits for the calls that it has counted to return. */
#define COUNT_GRACE SECOND

static bool quota_passes(struct recording *recording, const struct event *event)
{
    struct quota *quota = &recording->quota;
    if (!quota_admits(quota, event))
        return false;
    if (quota_is_spent(quota) && recording_is_active(recording)) {
        recording->since = NEVER;
        recording->end_at = clock_earlier(recording->end_at, clock_now() + COUNT_GRACE);
        recording->needs_arming = true;
        recording_ask_attention(recording);
    } else if (quota_is_spent(quota) && !quota->open) {
        recording_ask_attention(recording);
    }
    return true;
}

static inline void write_event(struct recording *recording, const struct event *event)
{
    recording->newest_ts = clock_later(recording->newest_ts, event->ts);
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
    if (recording->rotate_size) {
        uint64_t size = store_totals(store).bytes;
        recording->is_full = size >= recording->rotate_size && size >= 2 * recording->notes_size;
    }
}

void recording_keep(void *context, const struct event *event)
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
        series->times[0] < clock_later(recording->since, recording->start_ts) ||
        !filter_keeps_series(recording->filter, &watch->policy, series))
        return 0;
    size_t count = store_write_series(recording->store, series);
    if (count)
        recording->newest_ts = clock_later(recording->newest_ts, series->times[2 * count - 1]);
    return count;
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

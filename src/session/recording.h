/*
 * One base: its specs, its watches, and the session that is open, on disk or in the ring.
 *
 * What is recorded changes at once, and the probes follow in recording_arm. So all but that
 * function can be called from the engine's listener, as can intake.h and steering.h.
 */
#pragma once

#include "filter/trigger.h"
#include "session/archive.h"
#include "session/quota.h"
#include "session/tracer.h"
#include "session/watch_list.h"

#include <signal.h>

#define NEVER UINT64_MAX

struct recording {
    /* On the path of every event. */
    uint64_t since; /* calls that begin earlier are not recorded; NEVER while none are */
    struct filter *filter;
    struct store *store; /* while a session is open: this, or else `ring` */
    struct ring *ring;
    uint64_t start_ts, newest_ts;
    uint64_t rotate_size;
    uint64_t notes_size; /* that the open session began with */
    bool is_full;        /* it rotates after the next event that opens no call */
    struct viewer viewer;
    struct quota quota;

    struct targets *targets;
    struct spec_set spec;
    struct watch_list watches;
    struct triggers triggers;
    unsigned signal_actions[NSIG];
    struct archive archive;
    unsigned awaiting; /* commands that wait for the archive, and will tell of its mishaps */

    bool is_paused;
    bool needs_arming;
    bool is_finished; /* by `finish`: the tracer should end */

    uint64_t ring_size, rotate_time;
    uint64_t rotate_at, end_at; /* or NEVER */
    uint64_t duration;          /* of the session that opens next */
    bool count_finishes;        /* --count ends the tracer, and not the session alone */

    struct watches doomed; /* retired and let go, but the ring may have events of theirs */
    uint64_t doomed_position;
    size_t warning_count; /* of the open session */
    bool overflows_said, emptiness_said;
    bool was_throttled;
    struct error *failure; /* for the tracer to take */
};

/** Takes `base`. No session is open yet. `bell` is for worker_new. */
struct recording *recording_new(char *base, unsigned channel, struct targets *targets, int bell);

/** Its session must be closed, and the engine done with it. */
void recording_free(struct recording *recording);

/** Deletes the open session, for a tracer that could not start. */
void recording_discard(struct recording *recording);

static inline bool recording_is_open(const struct recording *recording)
{
    return recording->store || recording->ring;
}

static inline bool recording_is_active(const struct recording *recording)
{
    return recording->since != NEVER;
}

/** The first base is the tracer's own, and the one that a command means unless it says -o. */
static inline bool recording_is_first(const struct recording *recording)
{
    return recording->watches.channel == 1;
}

/** Makes the engine return, so that recording_tend and recording_arm run before the thread does. */
static inline void recording_ask_attention(struct recording *recording)
{
    engine_yield(recording->targets->engine);
}

/**
 * Brings the watches up to date with the spec set, and arms the new ones if they should be. A
 * session that `is_ending` is not told of them.
 */
void recording_update(struct recording *recording, bool is_ending);

/** Adds and removes probes to suit what is recorded now. Not from a listener. */
void recording_arm(struct recording *recording);

/** Does what is due: flushing, rotation, the end of --duration and --count. */
void recording_tend(struct recording *recording, uint64_t now);

/** Says a failure to delete, and ends a session that could not be placed. Returns the rest. */
struct mishaps recording_take_mishaps(struct recording *recording);

/** When recording_tend is next due, or NEVER. */
uint64_t recording_deadline(const struct recording *recording);

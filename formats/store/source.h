/*
 * Reads one session, of either form. It trusts none of the bytes: what is damaged is passed over
 * and described, and everything else is given.
 */
#pragma once

#include "base/error.h"
#include "formats/store/catalog.h"
#include "formats/store/notes.h"

struct source_form;

/** Readers may look at the members before `form`. */
struct source {
    char *path;
    struct summary summary; /* `complete` is its writer's word: ask source_is_complete */
    struct notes notes;
    bool is_live;         /* its writer still had it open at the last look */
    bool is_damaged;      /* some of the stream could not be read */
    uint64_t events;      /* about how many the stream holds */
    uint64_t missing;     /* events known to be gone */
    VEC(char *) problems; /* the first few, in words */
    size_t problem_count; /* all of them */
    uint64_t size, done;  /* bytes of the stream, and how many are behind us */
    uint64_t latest_ts;   /* of any event met so far */

    const struct source_form *form;
    void *state;
    struct catalog *catalog;
    int fd; /* -1 while it is not being read, so that any number of sessions can be open */
    uint64_t from, to;
    bool with_values;
};

/** Some events that are stored together. */
struct stretch {
    bool in_order;   /* of time */
    uint64_t max_ts; /* if `in_order` */
};

/** Reads the notes. Definitions go into `catalog`, which is borrowed, as they are met. */
MUST_USE struct error *source_open(const char *path, struct catalog *catalog, struct source **out);
void source_free(struct source *source);
DEFINE_AUTO(source)

/** Before reading: puts all of its definitions in the catalog now. */
void source_learn_definitions(struct source *source);

/** Before reading: stretches outside the times may be skipped, and values may be left out. */
void source_narrow(struct source *source, uint64_t from, uint64_t to, bool with_values);

/** Moves to the next stretch. False at the end of what had been written at the last look. */
bool source_advance(struct source *source, struct stretch *out);

/**
 * Gives the next few events and returns their number, which is 0 at the stretch's end. They last
 * until the next call, and their depths and tracks may be changed.
 */
size_t source_events(struct source *source, struct event **events);

/** No event of a later stretch is earlier than this. UINT64_MAX if there is none. */
uint64_t source_horizon(const struct source *source);

/** Looks again at a live session, for what has been written since. */
void source_refresh(struct source *source);

/** Gives back the descriptor and the buffers, once all has been read. */
void source_rest(struct source *source);

/** Whether the session was closed, and no damage has been met. */
static inline bool source_is_complete(const struct source *source)
{
    return source->summary.complete && !source->is_damaged;
}

/** Its end, or for a session that was not closed, the latest event met so far. */
static inline uint64_t source_end_ts(const struct source *source)
{
    uint64_t end = source->summary.complete ? source->summary.end_ts : source->summary.start_ts;
    return end > source->latest_ts ? end : source->latest_ts;
}

/* Some sessions as one timeline, and the part of it that the user asked for. */
#pragma once

#include "analysis/selection.h"
#include "formats/export/export.h"

/** One end of a time range. */
struct moment {
    bool given;
    bool is_absolute; /* a time of CLOCK_MONOTONIC, and not one since the start */
    uint64_t time;
};

struct ids {
    int32_t *items;
    size_t len, cap;
};

struct query {
    const struct command *filters;
    struct ids pids, tids; /* empty: all */
    struct moment from, to;
    bool whole_series; /* a base stands for all of its sessions, not its newest */
    bool follow;
    bool looks_up_names; /* beside those of the filters, so the catalog must be whole at once */
    bool is_lenient;     /* a filter need not match anything */
    const _Atomic bool *interrupted;
};

struct reading {
    const struct query *query;
    struct catalog catalog;
    VEC(struct source *) sources; /* the earliest first; never empty */
    char *base;                   /* whose later sessions are to be followed, or NULL */
    struct selection selection;
    uint64_t start_ts, from, to;

    /* What reading_scan met. */
    uint64_t lost, throttled, unjudged, too_deep;
    bool is_beside_all; /* the time range, processes and threads of the query hold no event */
};

/** Each name is a session or a base. The query is borrowed. */
MUST_USE struct error *reading_open(const struct query *query, char *const *names, size_t count,
                                    struct reading **out);
void reading_free(struct reading *reading);
DEFINE_AUTO(reading)

/** The pattern, which may be NULL, need not match anything. */
struct matcher reading_matcher(const struct reading *reading, const struct pattern *pattern);

/** Adds the session that comes after the last one in `base`, if there is one yet. */
struct source *reading_extend(struct reading *reading);

struct consumer {
    unsigned needs; /* of enum sink_need */
    call_sink *take;
    void *context;
    void (*pause)(void *context); /* when following has caught up; may be NULL */
};

/**
 * Gives the consumer every event that the query keeps, well paired, once. It ends early if the
 * output is over or the query is interrupted.
 */
void reading_scan(struct reading *reading, const struct consumer *consumer, struct output *output);

/** Tells the user whatever makes the answer less than the whole truth. */
void reading_warn(const struct reading *reading);

static inline const char *reading_thread_name(const struct reading *reading, int32_t pid,
                                              int32_t tid)
{
    return sources_thread_name(reading->sources.items, reading->sources.len, pid, tid);
}

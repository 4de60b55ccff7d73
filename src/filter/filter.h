/*
 * Which events to keep: the same code when recording and when reading.
 *
 * Kept events leave with `depth` set, in order for each track, and every kept enter is followed by
 * its exit. An enter waits only while -t, -C or a condition on the exit leaves it in doubt; the
 * later events of its track wait behind it, while other tracks go on.
 */
#pragma once

#include "filter/policy.h"

struct filter;

/** Zeroed keeps everything. */
struct filter_settings {
    uint32_t depth;          /* -D; 0 for no limit */
    uint64_t least_duration; /* -t */
    unsigned actions;        /* of all the rules in force: ACTION_FILTER and ACTION_CALLER matter */
};

/** Past this many bytes of waiting events, a call in doubt is kept: see filter_overflows. */
#define FILTER_MAX_HELD ((size_t)16 << 20)

/** It must not call back into the filter. */
typedef void filter_sink(void *context, const struct event *event);

struct filter *filter_new(filter_sink *sink, void *context);

/** Drops what is open or waiting. */
void filter_free(struct filter *filter);
DEFINE_AUTO(filter)

/** For the calls that begin from now on. */
void filter_configure(struct filter *filter, const struct filter_settings *settings);

/**
 * Takes any event, and may change its `depth` and backtrace. An exit whose enter it never saw is
 * dropped. `policy` matters for an enter or inline event, and may be NULL. It must last until the
 * call's exit, and the definition until that and a moment when filter_held is 0.
 */
void filter_push(struct filter *filter, const struct policy *policy, struct event *event);

/** Whether it is sure to keep the calls, so that they can go round it. Sets their depth. */
bool filter_keeps_series(struct filter *filter, const struct policy *policy, struct series *series);

/** Ends every open call as `cut` at `ts`, innermost first. Nothing is left open or waiting. */
void filter_cut(struct filter *filter, uint64_t ts);

/**
 * Like filter_cut, but the open calls go on counting for -F, -N and -D, so their exits must still
 * be pushed; those are dropped. With `keep_doubts`, only the calls whose enters have been sent are
 * cut, and what waits goes on waiting: it can come out later with times before `ts`.
 */
void filter_split(struct filter *filter, uint64_t ts, bool keep_doubts);

/** The bytes of waiting events. */
size_t filter_held(const struct filter *filter);

/** How many calls were kept unjudged, because too much waited behind them. Tell the user. */
uint64_t filter_overflows(const struct filter *filter);

/* Counts and times of a set of calls, in bounded memory. */
#pragma once

#include "model/event.h"

/** For a view of durations, with the number of inline events that it has met. */
#define INLINED_NOTE "inlined copies have no duration and are left out (hits: %lu)"

/** Calls that did not return are in `calls`, `total` and `self`, for the time that was seen. */
struct tally {
    uint64_t calls, unwound, cut;
    uint64_t total, self;
};

static inline void tally_add(struct tally *tally, const struct event *exit, uint64_t total,
                             uint64_t self)
{
    tally->calls++;
    tally->total += total;
    tally->self += self;
    if (exit->how != EXIT_RETURN)
        ++*(exit->how == EXIT_CUT ? &tally->cut : &tally->unwound);
}

/** Appends "2 unwound, 1 cut" between the marks, if any call did not return. */
void tally_show_partial(struct buffer *out, const struct tally *tally, const char *start,
                        const char *end);

enum {
    SPREAD_EXACT = 256, /* fewer times than this are kept as they are */
    SPREAD_STEP_BITS = 6,
    SPREAD_STEPS = 1 << SPREAD_STEP_BITS,
    SPREAD_OCTAVES = 65 - SPREAD_STEP_BITS,
};

/** How times are distributed. From SPREAD_EXACT of them on, percentiles are within 0.8%. */
struct spread {
    uint64_t count, sum, min, max;
    VEC(uint64_t) exact;
    uint64_t **octaves; /* each NULL, or SPREAD_STEPS counts */
};

void spread_add(struct spread *spread, uint64_t time);

/** By nearest rank, in thousandths: 500 is the median. There must be at least one time. */
uint64_t spread_percentile(struct spread *spread, unsigned thousandths);

/** counts[N] gets the number of times that take N bits: those from 2^(N-1) up to 2^N. */
void spread_by_bits(const struct spread *spread, uint64_t counts[65]);
void spread_free(struct spread *spread);

/* From the ticks that stubs log to CLOCK_MONOTONIC. */
#pragma once

#include <stdint.h>

/** One instant on both clocks. */
struct instant {
    uint64_t ticks, nanoseconds;
};

/**
 * A line through the newest instant and one that is a second or two older. Records lie between the
 * two, so no rate has to be known beforehand, and the kernel's adjustments are followed.
 */
struct timebase {
    struct instant base, next_base, newest;
    uint64_t rate; /* nanoseconds for 2^32 ticks */
};

struct instant instant_now(void);

void timebase_start(struct timebase *timebase, struct instant now);
void timebase_advance(struct timebase *timebase, struct instant now);

static inline uint64_t timebase_length(const struct timebase *timebase, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * timebase->rate >> 32);
}

/** For ticks that are not after the newest instant. */
static inline uint64_t timebase_convert(const struct timebase *timebase, uint64_t ticks)
{
    return timebase->newest.nanoseconds - timebase_length(timebase, timebase->newest.ticks - ticks);
}

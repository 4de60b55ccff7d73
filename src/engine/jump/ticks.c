#include "engine/jump/ticks.h"

#include "arch/jump_stub.h"
#include "base/clock.h"

enum {
    TRIES = 3
};

/* An interrupt can come between the readings, so the closest of a few is taken. */
struct instant instant_now(void)
{
    struct instant best = {0};
    uint64_t narrowest = UINT64_MAX;
    uint64_t before = arch_ticks();
    for (int i = 0; i < TRIES; i++) {
        uint64_t nanoseconds = clock_now();
        uint64_t after = arch_ticks();
        if (after - before < narrowest) {
            narrowest = after - before;
            best = (struct instant){before + narrowest / 2, nanoseconds};
        }
        before = after;
    }
    return best;
}

void timebase_start(struct timebase *timebase, struct instant now)
{
    *timebase = (struct timebase){now, now, now, 0};
}

void timebase_advance(struct timebase *timebase, struct instant now)
{
    if (now.ticks <= timebase->newest.ticks) { /* the counter starts again after a suspend */
        timebase->base = timebase->next_base = timebase->newest = now;
        return;
    }
    if (timebase->newest.nanoseconds - timebase->next_base.nanoseconds >= SECOND) {
        timebase->base = timebase->next_base;
        timebase->next_base = timebase->newest;
    }
    timebase->newest = now;
    unsigned __int128 passed = now.nanoseconds - timebase->base.nanoseconds;
    timebase->rate = (uint64_t)((passed << 32) / (now.ticks - timebase->base.ticks));
}

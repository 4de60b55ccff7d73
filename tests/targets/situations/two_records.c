/* The floor for a logged call: two readings of the counter and two records, with no patch. */
#include "target.h"

#include <stdint.h>
#include <time.h>
#include <x86intrin.h>

static uint64_t ring[1 << 15][4];
static volatile uint64_t head;

static inline void record(uint64_t id, uint64_t a, uint64_t b)
{
    volatile uint64_t *slot = ring[head % (sizeof ring / sizeof *ring)];
    slot[0] = id;
    slot[1] = __rdtsc();
    slot[2] = a;
    slot[3] = b;
    head++;
}

TRACED long work(long a, long b)
{
    record(1, a, b);
    long r = a * 31 + b;
    r = (r ^ (r >> 7)) + a * b;
    record(2, r, 0);
    return r;
}

int main(int argc, char **argv)
{
    long count = atol(argv[argc - 1]), sum = 0;
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    for (long i = 0; i < count; i++)
        sum += work(i, sum & 255);
    clock_gettime(CLOCK_MONOTONIC, &to);
    print_line("took %.1f", ((to.tv_sec - from.tv_sec) * 1e9 + to.tv_nsec - from.tv_nsec) / count);
    return 0;
}

#include "calltree/tally.h"

void tally_show_partial(struct buffer *out, const struct tally *tally, const char *start,
                        const char *end)
{
    if (tally->unwound)
        buffer_printf(out, "%s%lu unwound%s", start, tally->unwound, tally->cut ? "" : end);
    if (tally->cut)
        buffer_printf(out, "%s%lu cut%s", tally->unwound ? ", " : start, tally->cut, end);
}

static unsigned bits_of(uint64_t time)
{
    return time ? 64 - __builtin_clzll(time) : 0;
}

/* Octave 0 holds the times under SPREAD_STEPS; each later one doubles the step and the start. */
static inline unsigned octave_of(uint64_t time)
{
    return bits_of(time | (SPREAD_STEPS - 1)) - SPREAD_STEP_BITS;
}

static inline void count_in(uint64_t *steps, unsigned octave, uint64_t time)
{
    steps[(time >> (octave - (octave > 0))) % SPREAD_STEPS]++;
}

static void count_time(struct spread *spread, uint64_t time)
{
    unsigned octave = octave_of(time);
    if (!spread->octaves[octave])
        spread->octaves[octave] = xcalloc(SPREAD_STEPS, sizeof(uint64_t));
    count_in(spread->octaves[octave], octave, time);
}

static uint64_t middle_of(unsigned octave, uint64_t step)
{
    if (!octave)
        return step;
    return (SPREAD_STEPS + step) << (octave - 1) | (UINT64_C(1) << (octave - 1)) / 2;
}

static __attribute__((noinline)) void add_growing(struct spread *spread, uint64_t time)
{
    if (spread->octaves) {
        count_time(spread, time);
        return;
    }
    vec_push(&spread->exact, time);
    if (spread->exact.len < SPREAD_EXACT)
        return;
    spread->octaves = xcalloc(SPREAD_OCTAVES, sizeof *spread->octaves);
    vec_foreach(each, &spread->exact)
        count_time(spread, *each);
    vec_free(&spread->exact);
}

void spread_add(struct spread *spread, uint64_t time)
{
    if (!spread->count++ || time < spread->min)
        spread->min = time;
    if (time > spread->max)
        spread->max = time;
    spread->sum += time;
    unsigned octave = octave_of(time);
    if (spread->octaves && spread->octaves[octave])
        count_in(spread->octaves[octave], octave, time);
    else
        add_growing(spread, time);
}

uint64_t spread_percentile(struct spread *spread, unsigned thousandths)
{
    uint64_t rank = (uint64_t)(((unsigned __int128)spread->count * thousandths + 999) / 1000);
    if (!spread->octaves) {
        vec_sort(&spread->exact, vec_compare_u64);
        return spread->exact.items[rank ? rank - 1 : 0];
    }
    uint64_t seen = 0;
    for (unsigned octave = 0; octave < SPREAD_OCTAVES && rank < spread->count; octave++) {
        for (unsigned step = 0; spread->octaves[octave] && step < SPREAD_STEPS; step++) {
            seen += spread->octaves[octave][step];
            if (seen < rank)
                continue;
            uint64_t time = middle_of(octave, step);
            return time < spread->min ? spread->min : time > spread->max ? spread->max : time;
        }
    }
    return spread->max;
}

void spread_by_bits(const struct spread *spread, uint64_t counts[65])
{
    memset(counts, 0, 65 * sizeof *counts);
    vec_foreach(time, &spread->exact)
        counts[bits_of(*time)]++;
    for (unsigned octave = 0; spread->octaves && octave < SPREAD_OCTAVES; octave++)
        for (unsigned step = 0; spread->octaves[octave] && step < SPREAD_STEPS; step++)
            counts[bits_of(middle_of(octave, step))] += spread->octaves[octave][step];
}

void spread_free(struct spread *spread)
{
    for (unsigned octave = 0; spread->octaves && octave < SPREAD_OCTAVES; octave++)
        free(spread->octaves[octave]);
    free(spread->octaves);
    vec_free(&spread->exact);
}

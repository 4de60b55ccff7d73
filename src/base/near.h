/* Which known word a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/**
 * How many characters must be added, dropped, changed or swapped with a neighbour to make one word
 * the other, whatever their case. Any distance over `most` is given as `most + 1`.
 */
size_t near_distance(const char *first, const char *second, size_t most);

/** Start with only `word` set. `best` stays NULL unless an offer is near it or starts with it. */
struct nearest {
    const char *word;
    const char *best;
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

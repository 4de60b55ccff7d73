#include "base/near.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static size_t least(size_t first, size_t second)
{
    return first < second ? first : second;
}

static bool same(char first, char second)
{
    return tolower((unsigned char)first) == tolower((unsigned char)second);
}

size_t near_distance(const char *first, const char *second, size_t most)
{
    size_t height = strlen(first), width = strlen(second);
    if (height > width + most || width > height + most)
        return most + 1;
    AUTO_FREE size_t *rows = xcalloc(3 * (width + 1), sizeof *rows);
    size_t *older = rows, *old = older + width + 1, *row = old + width + 1;
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 1, nearest = 0; i <= height; i++) {
        if (nearest > most)
            return most + 1;
        size_t *spare = older;
        older = old;
        old = row;
        row = spare;
        nearest = row[0] = i;
        for (size_t j = 1; j <= width; j++) {
            row[j] = least(old[j - 1] + !same(first[i - 1], second[j - 1]),
                           least(old[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same(first[i - 1], second[j - 2]) &&
                same(first[i - 2], second[j - 1]))
                row[j] = least(row[j], older[j - 2] + 1);
            nearest = least(nearest, row[j]);
        }
    }
    return least(row[width], most + 1);
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t len = strlen(nearest->word), most = len < 6 ? 1 : 2;
    size_t distance = near_distance(nearest->word, candidate, most);
    bool is_start = len >= 3 && strncmp(candidate, nearest->word, len) == 0;
    if ((distance <= most || is_start) && (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

/* What the reads of one phase have got, and the values made of that. */
#pragma once

#include "model/plan.h"
#include "tracee/layout.h"

struct reading {
    const uint8_t *data;
    uint32_t got;
    enum value_status status; /* why it got no more */
};

static inline bool slice_is_got(const struct reading *readings, struct slice slice)
{
    return !slice.size || slice.offset + slice.size <= readings[slice.read].got;
}

static inline const uint8_t *slice_data(const struct reading *readings, struct slice slice)
{
    return readings[slice.read].data + slice.offset;
}

/** The slice must have been got. */
static inline uint64_t slice_number(const struct reading *readings, struct slice slice)
{
    uint64_t number = 0;
    if (slice.size == sizeof number) {
        memcpy(&number, slice_data(readings, slice), sizeof number);
    } else if (slice.size) {
        memcpy(&number, slice_data(readings, slice), slice.size);
        unsigned unused = 64 - 8 * slice.size;
        number = slice.is_signed ? (uint64_t)((int64_t)(number << unused) >> unused) : number;
    }
    return number;
}

/** As slice_number, but none for a negative one. */
static inline uint64_t slice_count(const struct reading *readings, struct slice slice)
{
    uint64_t count = slice_number(readings, slice);
    return slice.is_signed && (int64_t)count < 0 ? 0 : count;
}

/** Appends a value for each field. `layout` names the functions that pointers point to. */
void phase_put_values(const struct phase *phase, const struct reading *readings,
                      const struct layout *layout, struct buffer *out);

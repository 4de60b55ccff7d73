/*
 * Records of one width, stored as planes: every record's first byte, then every second byte, and so
 * on, each as its difference from the record before. Counters, small numbers and neighbouring
 * pointers then leave most planes constant, and a constant plane is left out.
 */
#pragma once

#include "formats/store/chunk.h"

enum {
    PLANES_MAX_WIDTH = 64
};

/** There must be at least one record, and `width` is from 1 to PLANES_MAX_WIDTH. */
void planes_put(struct part *out, const uint8_t *records, size_t count, size_t width);

/** Rebuilds `count * width` bytes. Malformed bytes fail the cursor. */
void planes_take(struct cursor *cursor, uint8_t *records, size_t count, size_t width);

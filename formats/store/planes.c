#include "formats/store/planes.h"

/** A bit for each plane in which some record differs from the one before. */
static uint64_t varying_planes(const uint8_t *records, size_t count, size_t width)
{
    /* Eight records make a whole number of words, so the comparison can go a word at a time. */
    uint64_t words[PLANES_MAX_WIDTH] = {0};
    size_t compared = (count - 1) * width;
    size_t at = 0;
    for (; at + 8 * width <= compared; at += 8 * width) {
        for (size_t i = 0; i < width; i++) {
            uint64_t before, after;
            memcpy(&before, records + at + 8 * i, 8);
            memcpy(&after, records + at + 8 * i + width, 8);
            words[i] |= before ^ after;
        }
    }
    uint8_t *changes = (uint8_t *)words;
    for (size_t i = 0; at + i < compared; i++)
        changes[i] |= records[at + i] ^ records[at + i + width];

    uint64_t varying = 0;
    for (size_t i = 0; i < 8 * width; i++)
        varying |= (uint64_t)(changes[i] != 0) << i % width;
    return varying;
}

void planes_put(struct part *out, const uint8_t *records, size_t count, size_t width)
{
    uint64_t varying = varying_planes(records, count, width);
    buffer_add(&out->bytes, records, width);
    buffer_add_varint(&out->bytes, varying);
    for (; varying; varying &= varying - 1) {
        part_seam(out);
        const uint8_t *restrict column = records + __builtin_ctzll(varying);
        uint8_t *restrict plane = buffer_extend(&out->bytes, count - 1);
#pragma GCC unroll 8
        for (size_t i = 1; i < count; i++)
            plane[i - 1] = column[i * width] - column[(i - 1) * width];
    }
}

void planes_take(struct cursor *cursor, uint8_t *records, size_t count, size_t width)
{
    struct bytes first = cursor_bytes(cursor, width);
    uint64_t varying = cursor_varint(cursor);
    if (width < 64 && varying >> width)
        cursor->failed = true;
    if (cursor->failed)
        return;
    size_t size = count * width;
    memcpy(records, first.data, width);
    for (size_t filled = width; filled < size; filled *= 2)
        memcpy(records + filled, records, filled < size - filled ? filled : size - filled);

    for (; varying; varying &= varying - 1) {
        uint8_t *restrict column = records + __builtin_ctzll(varying);
        struct bytes plane = cursor_bytes(cursor, count - 1);
        uint8_t byte = *column;
#pragma GCC unroll 8
        for (size_t i = 0; i < plane.len; i++)
            column[(i + 1) * width] = byte += plane.data[i];
    }
}

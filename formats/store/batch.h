/*
 * The events of one chunk, gathered in columns. Adding is cheap, for the thread that traces; the
 * dearer packing is for the thread that writes.
 */
#pragma once

#include "base/map.h"
#include "formats/store/chunk.h"
#include "formats/store/lanes.h"
#include "model/event.h"

/** The values of the enters, or of the exits, of one definition. */
struct value_column {
    struct buffer data;
    struct buffer lengths; /* empty while every record has the same width */
    size_t count, width;
};

/** Zeroed is empty. */
struct batch {
    struct chunk_header header;
    size_t bytes; /* of definitions, values and details */
    uint64_t previous_ts;
    struct buffer columns[STRUCTURE_COLUMNS];
    struct buffer definitions;
    VEC(struct value_column) values; /* two for each definition: its enters, then its exits */
    struct lanes lanes;
    struct lane *lane; /* the current one */
    struct map lane_numbers;
    struct buffer scratch;

    struct buffer notes; /* lines of JSON, stored before the events; all of the JSON form */
    struct batch *next;  /* in the spool's queue */
};

/** About the bytes that it holds; 0 only if it is empty. */
static inline size_t batch_size(const struct batch *batch)
{
    return batch->bytes + batch->notes.len + 3 * (size_t)batch->header.events;
}

/** Returns the index by which this batch's events name the definition. */
uint32_t batch_define(struct batch *batch, struct bytes json);

/** `definition` is ignored for an event that has none. */
void batch_add(struct batch *batch, const struct event *event, uint32_t definition);

static inline bool lane_holds(const struct lane *lane, const struct event *event)
{
    return lane && lane->track == event->track && lane->tid == event->tid &&
           lane->pid == event->pid;
}

/** Whether the exit needs no more than OP_RETURN. */
static inline bool lane_expects(const struct lane *lane, const struct event *exit,
                                uint32_t definition)
{
    if (!lane->calls.len || exit->how != EXIT_RETURN)
        return false;
    const struct lane_call *call = &vec_last(&lane->calls);
    return call->ts == exit->ts - exit->dur && call->definition == definition &&
           call->depth == exit->depth;
}

/** The number is under 2^14, and there is room for two bytes. */
static inline void put_short_varint(struct buffer *out, uint64_t number)
{
    bool is_long = number >= 0x80;
    uint16_t bytes = (uint16_t)((number & 0x7f) | is_long << 7 | number >> 7 << 8);
    uint8_t *into = out->items + out->len;
    out->len += 1 + is_long;
    memcpy(into, &bytes, sizeof bytes);
}

enum {
    USUAL_GAP_BYTES = 4,
    USUAL_GAP_BITS = 7 * USUAL_GAP_BYTES, /* a quarter of a second */
};

/** The time between two events is a usual one, and there is room for it. */
static inline void put_usual_gap(struct buffer *out, uint64_t gap)
{
    if (gap >> 14) {
        out->items[out->len++] = (uint8_t)(gap | 0x80);
        out->items[out->len++] = (uint8_t)(gap >> 7 | 0x80);
        gap >>= 14;
    }
    put_short_varint(out, gap);
}

/** From 1 to 32 bytes, in two moves that may overlap. */
static inline void copy_short(uint8_t *into, const uint8_t *from, size_t len)
{
    if (len >= 16) {
        memcpy(into, from, 16);
        memcpy(into + len - 16, from + len - 16, 16);
    } else if (len >= 8) {
        memcpy(into, from, 8);
        memcpy(into + len - 8, from + len - 8, 8);
    } else if (len >= 4) {
        memcpy(into, from, 4);
        memcpy(into + len - 4, from + len - 4, 4);
    } else {
        into[0] = from[0];
        into[len / 2] = from[len / 2];
        into[len - 1] = from[len - 1];
    }
}

/**
 * Does what batch_add would for the usual enter or exit, which needs no details and no buffer to
 * grow. For any other it does nothing and returns false. It makes no call, as the jump engine
 * spends its time here.
 */
static inline bool batch_add_usual(struct batch *batch, const struct event *event,
                                   uint32_t definition)
{
    struct lane *lane = batch->lane;
    bool is_exit = event->kind == EVENT_EXIT;
    struct buffer *operations = &batch->columns[COLUMN_OPERATIONS];
    struct buffer *times = &batch->columns[is_exit ? COLUMN_EXIT_TIMES : COLUMN_OTHER_TIMES];
    struct value_column *column = &batch->values.items[2 * (size_t)definition + is_exit];
    uint64_t ts = event->ts, gap = ts - batch->previous_ts;
    size_t len = event->values.len;
    if (!lane_holds(lane, event) || event->frame_count || gap >> USUAL_GAP_BITS ||
        operations->cap - operations->len < 2 || times->cap - times->len < USUAL_GAP_BYTES ||
        len != column->width || len > 32 || column->lengths.len ||
        column->data.cap - column->data.len < len || ts < gap)
        return false;
    uint32_t operation = OP_RETURN;
    if (is_exit) {
        if (!lane_expects(lane, event, definition))
            return false;
        lane_exit(lane, event->depth);
    } else {
        operation = OP_ENTER + definition;
        if (event->depth != lane->depth || lane->calls.len == lane->calls.cap || operation >> 14)
            return false;
        lane->calls.items[lane->calls.len++] = (struct lane_call){ts, definition, lane->depth++};
    }
    batch->header.events++;
    batch->header.max_ts = ts > batch->header.max_ts ? ts : batch->header.max_ts;
    batch->previous_ts = ts;
    batch->bytes += len;
    column->count++;
    column->data.len += len;
    if (len)
        copy_short(column->data.items + column->data.len - len, event->values.data, len);
    put_short_varint(operations, operation);
    put_usual_gap(times, gap);
    return true;
}

/** Adds up to `most` calls, as far as they are usual, and returns how many. */
size_t batch_add_series(struct batch *batch, const struct series *series, uint32_t definition,
                        size_t most);

/** Replaces the contents of `parts` with those of the batch's chunk. */
void batch_pack(const struct batch *batch, struct part parts[PART_COUNT]);

/** Empties the batch, and keeps its larger buffers for the next chunk. */
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);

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

/** Replaces the contents of `parts` with those of the batch's chunk. */
void batch_pack(const struct batch *batch, struct part parts[PART_COUNT]);

/** Empties the batch, and keeps its larger buffers for the next chunk. */
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);

/*
 * What a chunk's encoder and decoder both know, so that a plain enter or exit needs one operation
 * and a time. A lane is the events of one track on one thread.
 */
#pragma once

#include "base/vec.h"

#include <stdint.h>

/* Stored in traces. */
enum operation {
    OP_RETURN,  /* the lane's newest open call returns */
    OP_LANE,    /* not an event: the details say which lane the next events are in */
    OP_GENERAL, /* the details hold all of the event but its time and values */
    OP_ENTER,   /* plus the index of a definition: an enter at the lane's depth */
};

/* The structure part holds these, in this order. Enters and exits take different times to come. */
enum column {
    COLUMN_OPERATIONS,
    COLUMN_EXIT_TIMES,
    COLUMN_OTHER_TIMES,
    COLUMN_DETAILS,
    STRUCTURE_COLUMNS,
};

struct lane_call {
    uint64_t ts;
    uint32_t definition; /* its index in the chunk */
    uint32_t depth;
};

struct lane {
    int32_t pid, tid;
    uint64_t track;
    uint32_t depth; /* that an enter would most likely have */
    VEC(struct lane_call) calls;
};

struct lanes {
    struct lane *items;
    size_t len, cap;
};

static inline void lane_enter(struct lane *lane, uint64_t ts, uint32_t definition, uint32_t depth)
{
    vec_push(&lane->calls, (struct lane_call){ts, definition, depth});
    lane->depth = depth + 1;
}

static inline void lane_exit(struct lane *lane, uint32_t depth)
{
    lane->calls.len -= lane->calls.len > 0;
    lane->depth = depth;
}

static inline void lanes_clear(struct lanes *lanes)
{
    vec_foreach(lane, lanes)
        vec_free(&lane->calls);
    lanes->len = 0;
}

/* A decoded function, as jump_body.c leaves it for jump_plan.c. */
#pragma once

#include "arch/jump_plan.h"

struct line {
    uint32_t offset;
    uint8_t length;
    uint8_t flow;        /* enum flow */
    bool is_label : 1;   /* control may come to it from somewhere other than the line before */
    bool is_movable : 1; /* it can run from a stub */
    bool is_locked : 1;  /* glibc branches past that prefix while it has only one thread */
    bool is_filler : 1;  /* what an assembler pads with */
    bool is_dead : 1;    /* filler that nothing reaches */
};

struct body {
    struct span extent;
    VEC(struct line) lines; /* those of the padding after the extent too */
    const char *refusal;    /* why it cannot be patched at all */
    bool is_labelled;
    bool leaves;    /* control can leave it other than by a return instruction */
    bool reenters;  /* a branch leads back to its first byte */
    bool is_opaque; /* it may compute the address of any of its instructions */
};

/** The index of the line that starts at `address`. */
bool x86_body_find(const struct body *body, file_addr address, size_t *out);

static inline bool x86_line_calls(const struct line *line)
{
    return line->flow == FLOW_CALL || line->flow == FLOW_INDIRECT_CALL;
}

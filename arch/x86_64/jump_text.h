/* A searched module, as jump_text.c leaves it for jump_body.c. */
#pragma once

#include "arch/jump_plan.h"
#include "base/map.h"

/** Offsets from the start of the code. */
struct direct_call {
    uint32_t callee, after;
};

struct text {
    struct text_source source;
    struct span code; /* around all of the executable parts */
    uint8_t *targets; /* a bit for each byte of `code` */
    VEC(struct direct_call) calls;
    VEC(struct span) pinned; /* restartable sequences */
    struct map bodies;       /* by start */
};

/** To the end of its part; empty if none holds the address. */
static inline struct bytes text_bytes_at(const struct text *text, file_addr address)
{
    for (size_t i = 0; i < text->source.part_count; i++) {
        const struct text_part *part = &text->source.parts[i];
        if (address - part->address < part->bytes.len)
            return bytes_from(part->bytes, address - part->address);
    }
    return (struct bytes){0};
}

static inline int32_t int32_at(const uint8_t *bytes)
{
    int32_t number;
    memcpy(&number, bytes, sizeof number);
    return number;
}

/** False if the address is not in the code. */
static inline bool text_add_target(struct text *text, file_addr address)
{
    if (!span_holds(text->code, address))
        return false;
    uint64_t bit = address - text->code.start;
    text->targets[bit / 8] |= 1 << bit % 8;
    return true;
}

static inline bool text_is_target(const struct text *text, file_addr address)
{
    uint64_t bit = address - text->code.start;
    return span_holds(text->code, address) && text->targets[bit / 8] >> bit % 8 & 1;
}

/* Where a value lies at one instruction, as the calling convention or DWARF has it. */
#pragma once

#include "model/plan.h"

enum formula_kind {
    FORMULA_CONSTANT,
    FORMULA_REGISTER,       /* by DWARF number */
    FORMULA_MODULE_ADDRESS, /* `number` plus the module's bias */
    FORMULA_LOAD,           /* `number` bytes at the address `a` */
    FORMULA_COMPUTE,
};

/** A word that is worked out from registers and memory. */
struct formula {
    enum formula_kind kind;
    enum operation operation;
    int64_t number;
    const struct formula *a, *b;
};

/* A frame offset counts from the first argument on the stack, and has a meaning only at an entry.
 */
enum piece_kind {
    PIECE_REGISTER,      /* the low bytes of `reg` */
    PIECE_RELATIVE,      /* in memory, at `offset` from the address in `reg` */
    PIECE_FRAME,         /* on the stack, at the frame offset `offset` */
    PIECE_FRAME_POINTER, /* in memory, at the address that is at the frame offset `offset` */
    PIECE_MEMORY,        /* at the address `formula` */
    PIECE_VALUE,         /* the low bytes of `formula` */
    PIECE_BYTES,         /* a constant */
};

struct piece {
    enum piece_kind kind;
    uint64_t at, size; /* which bytes of the value it holds */
    uint32_t reg;
    int64_t offset;
    const struct formula *formula;
    const uint8_t *bytes;
};

struct location {
    const struct piece *pieces; /* in order */
    size_t count;
    enum value_status missing; /* why the bytes that no piece holds are unavailable */
};

static inline struct location location_missing(enum value_status why)
{
    return (struct location){.missing = why};
}

static inline uint64_t operation_apply(enum operation operation, uint64_t a, uint64_t b)
{
    switch (operation) {
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUBTRACT:
        return a - b;
    case OPERATION_MULTIPLY:
        return a * b;
    case OPERATION_AND:
        return a & b;
    case OPERATION_OR:
        return a | b;
    case OPERATION_XOR:
        return a ^ b;
    case OPERATION_SHIFT_LEFT:
        return b > 63 ? 0 : a << b;
    case OPERATION_SHIFT_RIGHT:
        return b > 63 ? 0 : a >> b;
    case OPERATION_SHIFT_RIGHT_SIGNED:
        return (uint64_t)((int64_t)a >> (b > 63 ? 63 : b));
    }
    return 0;
}

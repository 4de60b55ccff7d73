/*
 * A capture plan: what to read at a function's entry and return, worked out once from a spec and
 * the debug information. It is plain, immutable data, in two halves that can run apart:
 *
 *   reads    a flat list that fetches raw bytes from a thread. Simple enough to be turned into
 *            machine code, and all that has to happen while the thread is at the probe.
 *   shapes   trees that turn those bytes into the values of model/value.h, at any later time.
 *
 * Each read owns `size` bytes at the offset `at` of one raw area. Running it yields how many of
 * them it got and, if that is fewer than it wanted, a value_status that says why. A read whose
 * operand was not got in full gets nothing, and takes over the operand's status.
 */
#pragma once

#include "base/arena.h"
#include "model/event.h"
#include "model/value.h"

/** Some of the bytes of a read. As a number it is little-endian, and at most eight bytes. */
struct slice {
    uint32_t read; /* an index into the same phase's reads */
    uint32_t offset, size;
    bool is_signed; /* how a number of under eight bytes is widened */
};

/* An operand is always an earlier read. One that is not used has size 0, and counts as 0. */
enum read_kind {
    READ_CONSTANT,       /* the low bytes of `number` */
    READ_REGISTER,       /* the low bytes of the register with the DWARF number `number` */
    READ_THREAD_POINTER, /* a word */
    READ_MODULE_ADDRESS, /* a word: `number` plus the bias of the probe's module */
    READ_LINKED_ADDRESS, /* a word: the address that plan.links[number] has in this process */
    READ_SAVED,          /* exit only: what the slice `a` of the entry phase held */
    READ_JOIN,           /* the bytes of a, and then those of b */
    READ_COMPUTE,        /* a word: a `operation` b */

    /* These read memory at a + `number`. If a is 0 they fail with VALUE_NULL_POINTER. */
    READ_MEMORY,  /* `size` bytes; what comes before an unreadable page counts as got */
    READ_STRING,  /* the same, but it may stop after a zero byte */
    READ_COUNTED, /* b * `stride` bytes, `size` at most; none if b is signed and negative */
};

enum operation {
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_SHIFT_LEFT, /* a count over 63 shifts everything out */
    OPERATION_SHIFT_RIGHT,
    OPERATION_SHIFT_RIGHT_SIGNED,
};

struct read {
    enum read_kind kind;
    enum operation operation;
    struct slice a, b;
    int64_t number;
    uint32_t stride;
    uint32_t at, size;
    uint32_t round; /* reads of memory in one round, from 1, need nothing from each other */
};

static inline bool read_touches_memory(const struct read *read)
{
    return read->kind >= READ_MEMORY;
}

enum shape_kind {
    SHAPE_UNAVAILABLE, /* `status`, known beforehand */
    SHAPE_NUMBER,      /* `data`, or a bit field of it, widened or narrowed to `size` bytes */
    SHAPE_FUNCTION,    /* the word `data`, and the name of the code there */
    SHAPE_STRING,      /* `data` up to a zero byte; cut if there is none, to `size` bytes at most */
    SHAPE_CHARACTERS,  /* the array `data` up to a zero byte or its end */
    SHAPE_COUNTED,     /* the first `count` bytes of `data`; cut if it has fewer */
    SHAPE_STRUCT,      /* every child; unavailable as a whole if `data` is used and was not got */
    SHAPE_ARRAY,       /* likewise, the first `count` children; cut if there are fewer */
    SHAPE_VARIANTS,    /* the first child whose `tag` is `data`, or which `is_default` */
    SHAPE_IF,          /* its one child if `data` is not 0; else `status` */
};

struct shape {
    enum shape_kind kind;
    enum value_status status;
    struct slice data;
    struct slice count; /* if it is not used, `fixed_count` stands for it */
    uint64_t fixed_count;
    uint32_t size;
    uint8_t bit_offset, bit_size; /* of a bit field in `data`; bit_size is otherwise 0 */
    bool is_default;              /* this and `tag` are for a child of SHAPE_VARIANTS */
    uint64_t tag;
    const struct shape *children;
    size_t child_count;
};

/** What happens at one end of a call. */
struct phase {
    struct fields fields;
    size_t shown;               /* the fields from here on were asked for only as `hidden` items */
    const struct shape *shapes; /* one for each field */
    const struct read *reads;
    size_t read_count;
    uint32_t rounds;
    uint32_t raw_size; /* of the area that the reads fill */
};

struct image;

/** Something that another module may hold, so that each process has to be asked where it is. */
struct link {
    enum {
        LINK_GLOBAL, /* `address` in `image` */
        LINK_ERRNO,  /* the offset of errno from the thread pointer */
    } kind;
    struct image *image;
    uint64_t address;
};

struct plan {
    struct phase entry, exit;
    const struct link *links;
    size_t link_count;
    bool backtrace;
    const struct frame *enclosing; /* of an inlined copy: how its backtrace begins */
    size_t enclosing_count;

    bool lacks_prototype; /* the spec wanted types and none were found: see image_debug_hint */
    struct arena arena;   /* owns all of the above */
};

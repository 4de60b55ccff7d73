/* Where a function's arguments and result really are, and the evidence that this is decided by. */
#pragma once

#include "arch/abi.h"
#include "debuginfo/prototype.h"

/* placement.c */

enum result_doubt {
    RESULT_CERTAIN,
    RESULT_MAY_BE_DROPPED,   /* the compiler could see every caller */
    RESULT_MAY_BE_ELSEWHERE, /* the function may have a convention that uses fewer registers */
};

struct placement {
    struct location *parameters; /* one for each of the prototype's */
    struct location result;      /* if its doubt is unfounded: see placement_result */
    enum result_doubt result_doubt;
    bool result_is_from_entry; /* `result` holds at the entry, and is memory */
    bool keeps_convention;     /* for its arguments */
    struct abi_call rest;      /* for variadic arguments */
};

/** What it points to is in `arena`. */
struct placement placement_of(const struct function *function, const struct prototype *prototype,
                              struct arena *arena);

/* result.c */

/** The result's location, which is missing unless the callers' code lifts any doubt about it. */
struct location placement_result(const struct function *function, const struct placement *placement,
                                 struct arena *arena);

/* tracked.c */

/** The part of what DWARF says of a parameter that can be true before the prologue has run. */
struct location tracked_at_entry(const struct prototype *prototype, size_t index, bool with_stack,
                                 struct arena *arena);

/** The part that can be believed where an inlined copy begins. */
struct location tracked_in_copy(const struct prototype *prototype, size_t index,
                                struct arena *arena);

enum verdict {
    VERDICT_SILENT,
    VERDICT_AGREES,
    VERDICT_DIFFERS,
};

/** What `tracked` says of the bytes that a convention has in `usual`. */
enum verdict tracked_verdict(struct location tracked, const struct piece *usual);

/** Whether it differs over any piece. */
bool tracked_differs(struct location tracked, struct location usual);

/** For two locations that conventions give one value. */
bool same_places(struct location a, struct location b);

/* usage.c. A set of registers has a bit for each number. */

/** What a function's code does with its arguments. Set `function`: it is decoded on first use. */
struct usage {
    const struct function *function;
    struct register_fate fate;
    bool is_known;
};

/** Whether the code certainly uses some of what is in `piece` at the entry. */
bool usage_reads(struct usage *usage, const struct piece *piece);

/** Whether it certainly uses a register that can carry an argument, and is not in `filled`. */
bool usage_exceeds(struct usage *usage, uint64_t filled);

/** Whether it certainly uses a word of arguments on the stack that is in none of `places`. */
bool usage_strays(struct usage *usage, const struct location *places, size_t count);

/** Empty if its extent is not known. */
struct bytes function_code(const struct function *function);

uint64_t piece_registers(const struct piece *piece);
uint64_t location_registers(struct location location);

/* convention.c */

/** The evidence about one function. */
struct inquiry {
    const struct function *function;
    const struct prototype *prototype;
    struct arena *arena;
    struct location *tracked; /* for each parameter */
    struct usage usage;
};

/** Where everything is if the function keeps that convention. */
struct placement convention_places(struct inquiry *inquiry, enum abi_dialect dialect);

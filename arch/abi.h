/* Where arguments and results are. Registers go by their DWARF numbers. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "model/ctype.h"
#include "model/location.h"

/** Compilers differ from the standard, and from each other, in the corners. */
enum abi_dialect {
    ABI_STANDARD,
    ABI_CLANG,
    ABI_OLD_CLANG, /* before version 18 */
    ABI_RUST,
    ABI_RUST_REPR_C, /* if the program's structs of one scalar are repr(C), which DWARF omits */
};

/** Hands out the places of one call's arguments, in order. Only arch/ looks inside. */
struct abi_call {
    struct arena *arena;
    enum abi_dialect dialect;
    unsigned integers, vectors;
    uint64_t stack;
    bool lost_integers, lost_vectors, lost_stack; /* after a value whose place is not known */
    bool has_phantom_register;
    unsigned phantom_vectors; /* taken, though the compiler counts them as free */

    /* Of one that is returned through memory. Anyone may read it. */
    struct location result_at_entry;
};

/**
 * Starts a call and says where its result is after the return. Here and below, a place that cannot
 * be worked out has no pieces and is missing with VALUE_UNKNOWN_PLACE. Pieces go in `arena`.
 */
struct location abi_begin(struct abi_call *call, enum abi_dialect dialect,
                          const struct ctype *result, struct arena *arena);

struct location abi_next(struct abi_call *call, const struct ctype *type);

/**
 * As abi_next, given evidence that the argument is on the stack. That only counts where the type
 * leaves it open whether packing has put it there.
 */
struct location abi_next_seen_on_stack(struct abi_call *call, const struct ctype *type);

/** Leaves the later arguments that go on the stack with no place. */
void abi_lose_stack(struct abi_call *call);

/** Whether the places handed out so far account for every register that the call has filled. */
bool abi_knows_registers(const struct abi_call *call);

/** The same for the words on the stack. */
bool abi_knows_stack(const struct abi_call *call);

/** Which of its class of arguments a register carries, from 1; 0 if it carries none. */
unsigned abi_argument_rank(unsigned reg);

enum {
    ABI_REGISTER_MAX_SIZE = 16,
    ABI_UNWOUND_REGISTERS = 17, /* those that an unwinder follows are numbered below this */
    ABI_STACK_POINTER = 7,
    ABI_PROGRAM_COUNTER = 16,
    ABI_WORD = 8,
    ABI_FRAME_AT_ENTRY = 8, /* from the stack pointer to the first argument on the stack */
    ABI_THREAD_BLOCKS = 8,  /* from the thread pointer to the address of glibc's table of blocks */
};

/** How many bytes of the register can be read; 0 if none. */
unsigned abi_register_size(unsigned reg);

bool abi_register_is_float(unsigned reg);

/** Whether floats in the register are in the extended format, whatever their type. */
bool abi_register_is_extended(unsigned reg);

/** Whether a call leaves the register as it was. */
bool abi_register_is_preserved(unsigned reg);

bool abi_register_named(const char *name, unsigned *reg);

/** Copies the low `size` bytes. `fpregs` is used only for a float register. */
void abi_read_register(const struct regs *regs, const struct fpregs *fpregs, unsigned reg,
                       void *into, size_t size);

/** From the thread pointer to the executable's thread-local variable at `offset` in its block. */
int64_t abi_thread_offset(uint64_t offset, uint64_t block_size, uint64_t block_alignment);

/*
 * What code shows of the values in registers. A set of registers has a bit for each number.
 */

/** What a function such as __errno_location adds to the thread pointer. */
struct thread_variable {
    int64_t offset;
    file_addr slot; /* if not 0, the word here is added as well */
};
bool abi_thread_variable(struct bytes code, file_addr pc, struct thread_variable *out);

enum {
    ABI_FOLLOWED_WORDS = 512
};

struct register_fate {
    uint64_t read;     /* on some path the value is certainly used */
    uint64_t returned; /* on some path it is still there when the function returns */

    /* From an entry: a bit for each word of arguments on the stack that is used. */
    uint64_t stack_read[ABI_FOLLOWED_WORDS / 64];
};

/** What becomes of the values that are in registers at the offset `from` of a function's code. */
struct register_fate abi_follow_registers(struct bytes code, size_t from);

/** A call or jump that leaves a function, directly or through a slot at a fixed address. */
struct departure {
    file_addr target;  /* or the slot */
    file_addr resumes; /* after a call; 0 for a jump */
};
typedef VEC(struct departure) departures;

/** Appends a function's departures, and returns the registers that it can change without them. */
uint64_t abi_survey_function(struct bytes code, file_addr pc, departures *out);

/** Calls `found` for all that could be such a call or jump, going by bytes alone. */
void abi_find_branches(struct bytes code, file_addr pc,
                       void (*found)(void *context, file_addr from, file_addr target, bool is_slot),
                       void *context);

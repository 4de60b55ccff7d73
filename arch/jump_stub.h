/*
 * Stubs: the code that a window's jump leads to. A stub runs the window's instructions, and before
 * some of them a tap, which logs a record. A tap keeps every register, flag and the red zone.
 *
 * A stub describes itself, so that a thread can be taken out of it at any instruction, even by a
 * later tracer. A change of its layout needs a new STUB_ARENA_MAGIC.
 */
#pragma once

#include "arch/jump_plan.h"
#include "arch/jump_ring.h"
#include "model/plan.h"

/** Where in a record a read of a plan goes. */
struct form_slot {
    uint32_t at; /* from the start of its section */
    bool is_logged;
    bool is_early; /* the sieve needs it */
    bool is_loose; /* its bytes come after all sections, and take only the room that they need */
};

/** What the slot of a read of memory starts with. Unless it is loose, the bytes follow. */
struct fetched {
    uint32_t got;
    uint32_t at; /* of loose bytes, from the start of the record */
};

/** How one phase of a plan is logged. Sizes are multiples of eight. */
struct form {
    const struct read *reads;
    struct form_slot *slots;
    size_t count;
    unsigned kept;      /* READ_SAVED reads that are logged */
    uint32_t size;      /* of the slots */
    uint32_t most_size; /* with the loose bytes */
};

/** Where a slice of a read that is logged, and not loose, is in its section. */
static inline uint32_t form_slice_offset(const struct form *form, struct slice slice)
{
    bool is_fetched = read_touches_memory(&form->reads[slice.read]);
    return form->slots[slice.read].at + (is_fetched ? sizeof(struct fetched) : 0) + slice.offset;
}

/** `slice << raise >> lower & mask`, in 64 bits; with no slice, `mask`. */
struct sieve_term {
    struct slice slice;
    uint8_t raise, lower;
    bool is_signed; /* the shift down */
    uint64_t mask;
};

enum sieve_kind {
    SIEVE_PASS,
    SIEVE_EITHER,
    SIEVE_BOTH,
    SIEVE_EQUAL,
    SIEVE_LESS,
    SIEVE_LESS_SIGNED,
    SIEVE_TEXT, /* the slice of `left` holds `text` and a zero byte */
};

struct sieve_test {
    enum sieve_kind kind;
    bool is_negated;      /* for the kinds from SIEVE_EQUAL on */
    size_t first, second; /* earlier tests */
    struct sieve_term left, right;
    struct bytes text;
};

/** Entries that fail the last test are not logged. One whose early reads fail always passes. */
struct sieve {
    struct sieve_test *items;
    size_t len, cap;
};

/** Whether a sieve over the entry's form can turn a call away from its registers alone. */
bool arch_sieve_is_quick(const struct form *form);

struct section {
    const struct form *form;
    const uint64_t *addresses; /* by read: those of the module and linked kinds; or NULL */
};

/* Taps on one instruction run in this order. */
enum tap_kind {
    TAP_PERCH,    /* no tap: an instruction that does nothing, on which a breakpoint can sit */
    TAP_RETURNED, /* on a return address, for a thread that has just come back to it */
    TAP_ENTRY,
    TAP_LEAVING, /* on a return instruction */
    TAP_KINDS,
};

struct tap {
    enum tap_kind kind;
    remote_addr address;
    uint32_t id;
    const struct section *sections;
    size_t section_count;

    const struct sieve *sieve; /* for an entry with one section, or NULL */
    uint64_t mark_salt;        /* pairs a sieve's entry with its exits; 0 for none */
    bool can_reenter;   /* a tail call can bring a frame back to the entry, before its one exit */
    uint64_t kept_salt; /* pairs an entry with exits whose one section logs READ_SAVED; or 0 */
    const struct form *keeps_for; /* of such an entry: the form of those exits */
    uint64_t caller_salt;         /* an entry stops unless its caller is listed under this; or 0 */
};

/** Where a tap's first section starts in its record. */
static inline uint32_t tap_header_size(enum tap_kind kind)
{
    return sizeof(struct record_header) + (kind == TAP_ENTRY ? sizeof(remote_addr) : 0);
}

/** The first of STUB_CALLER_WAYS places in `callers` where a stub looks for `address ^ salt`. */
size_t arch_caller_index(uint64_t salted);

/** Why stubs cannot run on this machine, or NULL. */
const char *arch_stub_obstacle(void);

/** How many bytes a stub logs of the register with this DWARF number; 0 if it cannot. */
uint32_t arch_stub_register_size(int64_t number);

/** The clock that stubs stamp records with. */
uint64_t arch_ticks(void);

/** The system calls that stubs make, each a number and six arguments, for a check by seccomp. */
const uint64_t (*arch_stub_syscalls(size_t *count))[7];

/** To be copied to STUB_ROUTINES_AT in every arena. */
struct bytes arch_stub_routines(void);

/**
 * Where in an arena a tap comes when it needs the tracer: its thread has no ring, or its caller
 * is not listed. With no breakpoint there, the tap does nothing.
 */
size_t arch_stub_stop_offset(void);

/** A thread finds its ring through a register. 0 is none. */
remote_addr arch_thread_ring(const struct regs *regs);
void arch_set_thread_ring(struct regs *regs, remote_addr ring);

/** Whether the program keeps something of its own in that register. */
bool arch_ring_register_taken(const struct regs *regs);

enum {
    STUB_ALIGNMENT = 64,
    STUB_MAX_SIZE = 60 << 10,
};

/** A stub's first bytes. Its code follows at STUB_ALIGNMENT. */
struct stub_header {
    uint32_t size; /* of all of it: a multiple of STUB_ALIGNMENT */
    uint16_t stations_at, station_count;
    struct window window;
    uint8_t covered[2][JUMP_SIZE]; /* what the window's overlays replace; the caller's to fill */
};

struct stub_request {
    struct window window;   /* by its addresses in the process */
    struct bytes code;      /* its instructions */
    const struct tap *taps; /* in order of address, and then of kind */
    size_t tap_count;

    remote_addr at, arena; /* the size does not depend on these */
    remote_addr beacon;
    uint32_t ring_size; /* a power of two */
};

/** Replaces the contents of `out`. */
MUST_USE struct error *arch_stub_emit(const struct stub_request *request, struct buffer *out);

/** A thread's position in the program's own terms. */
struct stub_place {
    remote_addr pc;
    uint8_t passed; /* taps of a lower kind on that instruction have run */
    uint8_t tap;    /* the kind of the tap that it is inside, or TAP_KINDS */
};

/** The stack from the stack pointer up, as far as a tap and a routine use it. */
struct stub_stack {
    uint64_t words[12];
};

/** For a thread in an arena: an address in the stub that it runs, or whose routine it runs. */
remote_addr arch_stub_address(const struct regs *regs, remote_addr arena,
                              const struct stub_stack *stack);

/**
 * Gives a thread that is in the stub at `at`, or in a routine for it, the registers that the
 * program would have. A record that is not committed is abandoned. False if the stub is malformed.
 */
bool arch_stub_leave(struct bytes stub, remote_addr at, const struct stub_stack *stack,
                     struct regs *regs, struct stub_place *out);

/** Where in the stub a thread goes on from a place in its window; 0 if there is no such place. */
remote_addr arch_stub_enter(struct bytes stub, remote_addr at, struct stub_place place);

/** Whether the program has asked for a trap after each instruction. */
bool arch_is_stepping(const struct regs *regs);

/** Whether `code` starts with an instruction that does what arch_pretend_return does. */
bool arch_is_plain_return(struct bytes code);

/** Whether the words, from `address` on some thread's stack, are a signal frame's context. */
bool arch_is_signal_context(const uint64_t words[ARCH_SIGNAL_CONTEXT_WORDS], remote_addr address);

/** Whether its signal may have come from a fault. One from elsewhere can look the same. */
bool arch_context_may_be_fault(const uint64_t words[ARCH_SIGNAL_CONTEXT_WORDS]);

/** Whether the first instruction can fault in a way that its signal frame does not show. */
bool arch_faults_unmarked(struct bytes code);

/** Where a context keeps the address that its thread goes on from. */
remote_addr arch_context_pc_address(remote_addr context);

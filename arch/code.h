/* Machine code: decoding it, running an instruction somewhere else, and finding idioms in it. */
#pragma once

#include "arch/arch.h"
#include "base/bytes.h"
#include "base/error.h"

/** Where control goes after an instruction. */
enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to `target`, or on */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_SYSCALL,
    FLOW_HALT, /* nowhere: it always traps */
};

struct instruction {
    enum flow flow;
    uint8_t length;
    remote_addr target;  /* of a direct branch, jump or call */
    remote_addr operand; /* a memory operand given relative to the instruction, or 0 */
    uint8_t operand_at;  /* where that operand's displacement is encoded */
    uint16_t popped;     /* by a return, beside the return address */
    uint8_t opcode_at;   /* after the prefixes */
};

/** Decodes the instruction that starts `code`. False if it cannot. */
bool arch_decode(struct bytes code, remote_addr pc, struct instruction *out);

/** Whether `code`, which runs up to some address, can end in a call: a return goes there. */
bool arch_ends_in_call(struct bytes code);

/** Where an indirect jump will go: to `address`, or to the word there if `in_memory`. */
struct jump_operand {
    remote_addr address;
    bool in_memory;
};
bool arch_jump_operand(struct bytes code, remote_addr pc, const struct regs *regs,
                       struct jump_operand *out);

/** Whether the instruction copies the single-step flag to the stack, and the bit to clear there. */
bool arch_pushes_step_flag(struct bytes code, const struct instruction *instruction, uint16_t *bit);

enum {
    STEP_CODE_SIZE = 48,
    STEP_MAX_STATIONS = 5
};

/** A place where a thread can stand in a copy, and the same state in the program's own terms. */
struct step_station {
    uint8_t offset;
    uint8_t pushed; /* bytes to take off the stack again */
    bool done;      /* the instruction has had its effect */
    remote_addr pc;
};

/** Code that does what one instruction does, from another address, and then goes where it would. */
struct step_plan {
    uint8_t code[STEP_CODE_SIZE];
    uint8_t size;
    uint8_t station_count;
    struct step_station stations[STEP_MAX_STATIONS];
};

/** Plans a copy, to be run at `at`, of the instruction that starts `code` and belongs at `pc`. */
MUST_USE struct error *arch_plan_step(struct bytes code, remote_addr pc, remote_addr at,
                                      struct step_plan *out);

/**
 * The searches below go by bytes, so a match can lie inside another instruction: before using one,
 * check that `anchor` starts an instruction. A use of a slot is too long a pattern for that.
 */
struct code_match {
    remote_addr anchor;
    remote_addr address;
    uint64_t detail;
};
typedef VEC(struct code_match) code_matches;

/** System call instructions that can make one of `numbers`. `detail` is the number. */
void arch_find_syscalls(struct bytes code, remote_addr pc, const long *numbers, size_t count,
                        code_matches *out);

/** The system call instructions by which signal handlers return. They need no anchor. */
void arch_find_sigreturns(struct bytes code, remote_addr pc, code_matches *out);

/**
 * The small constant that `code`, which runs up to a call, last makes its first argument; or -1.
 */
long arch_first_argument(struct bytes code);

/** Instructions that make `number` the first argument of a call. */
void arch_find_first_arguments(struct bytes code, remote_addr pc, long number, code_matches *out);

/** For `code` that starts with a system call: where it branches if the call failed, or 0. */
remote_addr arch_syscall_failure_path(struct bytes code, remote_addr pc);

/**
 * The instructions in longjmp and the unwinder that come just after the switch to an older frame.
 */
void arch_find_landings(struct bytes code, remote_addr pc, code_matches *out);

/** Calls, jumps and loads through a word within `slots`. `detail` is the word's address. */
void arch_find_slot_uses(struct bytes code, remote_addr pc, struct span slots, code_matches *out);

/** The length of the stack check that starts a Go function and runs again after growth, or 0. */
size_t arch_go_prologue(struct bytes code);

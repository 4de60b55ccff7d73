/*
 * Code and data that ptracer puts into a target. The assembly includes this file for its offsets.
 *
 * The guard is a SIGTRAP handler that only ever runs when the tracer has gone. It sends a thread
 * that hit a breakpoint on through the displaced instruction's copy, and takes all breakpoints out.
 * A trap that is not ours goes to the program's own action.
 *
 * An arena is one read-only, executable mapping. The first holds the header and the guard's code;
 * every arena holds slots from GUARD_SLOTS_AT on. A later ptracer reads what a dead one left, so a
 * change of this layout needs a new magic.
 */
#pragma once

#define GUARD_MAGIC 0x0172656361727470 /* "ptracer\1" */
#define GUARD_ARENA_SIZE 0x1fd000      /* an odd size, by which an arena is recognised */
#define GUARD_MAX_ARENAS 128
#define GUARD_MAX_MASKS 1024
#define GUARD_CODE_AT 0x4800
#define GUARD_SLOTS_AT 0x5000
#define GUARD_SLOT_SIZE 64
#define GUARD_SLOT_FREE 1 /* in place of an address; 0 ends an arena's slots */

#define GUARD_HEADER_ACTION 8
#define GUARD_HEADER_MAY_HEAL 40
#define GUARD_HEADER_ARENAS 48
#define GUARD_SLOT_ADDRESS 48
#define GUARD_SLOT_ORIGINAL 56
#define GUARD_SLOT_TURN 60
#define GUARD_TURNS 4

/*
 * A stop's SIGTRAP is delivered if the tracer dies. Before the tracer changes a thread in more than
 * one step, it replaces that signal's information by a tag that tells the guard the outcome.
 */
#define GUARD_TAG_CODE (-0x7074)
#define GUARD_TAG_PC 16
#define GUARD_TAG_RESULT 24
#define GUARD_TAG_MASK 32

/* Stack left alone above a gate's frame: the red zone, and room for the call's own data. */
#define GUARD_GATE_CLEARANCE 256

#ifndef __ASSEMBLER__

#include "arch/code.h"

#include <signal.h>

/** A thread that believes SIGTRAP blocked, and the rest of its mask. */
struct guard_mask {
    uint64_t tid;
    uint64_t mask;
};

struct guard_header {
    uint64_t magic;
    struct signal_action action; /* the program's own, for SIGTRAP */
    uint64_t may_heal;           /* false where a seccomp filter might punish the attempt */
    remote_addr arenas[GUARD_MAX_ARENAS + 1]; /* ends with 0 */
    struct guard_mask masks[GUARD_MAX_MASKS];
    uint64_t stripped; /* the signals out of whose `sa_mask` SIGTRAP has been taken */
};

struct guard_slot {
    uint8_t code[STEP_CODE_SIZE];
    remote_addr address;
    uint32_t original; /* a trap_word */
    uint32_t turn;     /* sites are healed in this order, from 0 */
};

/** To be copied to GUARD_CODE_AT in the first arena. The handler is its first instruction. */
struct bytes arch_guard_code(void);

/** Where in that code the handler's `sa_restorer` is. */
size_t arch_guard_restorer(void);

/** The tag for a thread that is to go on with these registers and this signal mask. */
siginfo_t arch_guard_tag(const struct regs *regs, uint64_t mask);

/**
 * The gate makes one system call for the tracer. If nobody stops the thread after that, it goes on
 * to put back the signal mask and every register that was changed, and returns to the program.
 */
struct bytes arch_gate_code(void);

/** What the gate needs on the stack. */
struct gate_frame {
    uint64_t words[11];
};

/**
 * Changes the registers of a thread that is stopped on its way back to the program, so that it
 * makes `call` (a number and six arguments) at `gate`. `frame` goes at the new stack pointer.
 */
void arch_gate_enter(struct regs *regs, uint64_t mask, remote_addr gate, const uint64_t call[7],
                     struct gate_frame *frame);

/** The `arch` that a seccomp filter sees. */
uint32_t arch_audit_id(void);

#endif

/*
 * What the rest of ptracer knows of the processor. A port supplies a folder like x86_64/ with:
 *
 *   arch.h    registers, the shape of calls, system calls and signal frames
 *   code.h    decoding, copies of displaced instructions, searches for idioms in code
 *   guard.h   the code that runs inside a target: its SIGTRAP handler and the system call gate
 *   relay.h   more such code, which finishes a call that a stop has cut short
 *   abi.h     where arguments and results are
 *
 * Nothing here touches a process: each function works on the registers and bytes that it is given.
 */
#pragma once

#include "arch/x86_64/regs.h"
#include "model/address.h"

#include <stdbool.h>
#include <stddef.h>

remote_addr arch_pc(const struct regs *regs);
remote_addr arch_sp(const struct regs *regs);
remote_addr arch_thread_pointer(const struct regs *regs);
void arch_set_pc(struct regs *regs, remote_addr pc);
void arch_set_sp(struct regs *regs, remote_addr sp);

/** Where the breakpoint is, for a thread that has just hit one. */
remote_addr arch_trap_address(const struct regs *regs);

/** False for a thread that runs 32-bit code. */
bool arch_is_native(const struct regs *regs);

/*
 * Calls. A frame is named by the address of its return address, which is the same at the entry and
 * at the return instruction. A deeper frame has a lower address.
 */

remote_addr arch_frame_at_entry(const struct regs *regs);
remote_addr arch_frame_after_return(const struct regs *regs);

/** Changes registers that stand on a call instruction into those that the callee will see. */
void arch_pretend_call(struct regs *regs);

/** Changes registers that stand on a return instruction into those that the caller will see. */
void arch_pretend_return(struct regs *regs, remote_addr to);

/** A pointer argument, counted from 0, at an entry; a pointer result, after a return. */
uint64_t arch_pointer_argument(const struct regs *regs, unsigned index);
uint64_t arch_pointer_result(const struct regs *regs);

/** Go's running goroutine, whose first two words bound its stack; and where a copy of that is. */
remote_addr arch_goroutine(const struct regs *regs);
remote_addr arch_goroutine_slot(const struct regs *regs);

/* System calls. */

/** The kernel's own results for an interrupted call, which a program never sees. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514, /* restart, unless a handler runs */
    ERESTART_RESTARTBLOCK = 516
};

/** The call that a thread on a system call instruction is about to make. */
long arch_syscall_ahead(const struct regs *regs);

/** The call that a stopped thread is in or is leaving, or -1. */
long arch_syscall_current(const struct regs *regs);

uint64_t arch_syscall_argument(const struct regs *regs, unsigned index);
void arch_set_syscall_argument(struct regs *regs, unsigned index, uint64_t value);
long arch_syscall_result(const struct regs *regs);
void arch_set_syscall_result(struct regs *regs, long result);

/**
 * Whether the kernel has moved the thread back to make its call again, so that it has no result.
 */
bool arch_syscall_is_rewound(const struct regs *regs);

/** Whether the last system call instruction that the thread ran is the one that ends at `end`. */
bool arch_came_from_syscall(const struct regs *regs, remote_addr end);

/** Puts a thread back into call `number`, or none for -1, as it is about to leave the kernel. */
void arch_return_to_syscall(struct regs *regs, remote_addr end, long number);

/** Moves the thread to the system call instruction at `address`, to make call `number`. */
void arch_repeat_syscall(struct regs *regs, remote_addr address, long number);

/** Whether the call that a thread is about to make, as ARCH_SYS_FEATURES, turns one on. */
bool arch_asks_for_shadow_stack(const struct regs *regs);

/* Signals. */

/** The kernel's `struct sigaction`. */
struct signal_action {
    remote_addr handler;
    uint64_t flags;
    remote_addr restorer;
    uint64_t mask;
};

/** The flag that says `restorer` is set. */
#define ARCH_SA_RESTORER 0x04000000U

/** The start of a `ucontext_t`, from a signal frame or from getcontext. */
struct context {
    uint64_t words[ARCH_CONTEXT_WORDS];
};

remote_addr arch_context_pc(const struct context *context);
remote_addr arch_context_sp(const struct context *context);

/** What `uc_stack` says: the alternate stack in a signal frame, a coroutine's after makecontext. */
struct span arch_context_stack(const struct context *context);

/** Where a context keeps its signal mask. */
remote_addr arch_context_mask_address(remote_addr context);

/** The context in the signal frame, for a thread on the first instruction of a handler. */
remote_addr arch_handler_context(const struct regs *regs);

/** The same, for a thread that has just returned from the handler. */
remote_addr arch_returning_context(const struct regs *regs);

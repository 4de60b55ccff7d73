/* The x86-64 part of arch.h. Only files under arch/ look inside the structures. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <sys/user.h>

/** The kernel's NT_PRSTATUS register set. */
struct regs {
    struct user_regs_struct gp;
};

/** The kernel's NT_PRFPREG register set. */
struct fpregs {
    struct user_fpregs_struct fp;
};

/** A breakpoint, and the bytes that it replaces. */
typedef uint8_t trap_word;
#define ARCH_TRAP ((trap_word)0xcc)

/** The system call by which a thread turns on features of the processor. */
#define ARCH_SYS_FEATURES SYS_arch_prctl

/** Not every machine has it; the relay would then need a fourth argument, for ppoll. */
#define ARCH_SYS_POLL SYS_poll

/** Older calls. A machine without one gives it a number that no call has. */
#define ARCH_SYS_FORK SYS_fork
#define ARCH_SYS_VFORK SYS_vfork
#define ARCH_SYS_EPOLL_WAIT SYS_epoll_wait

/** For PTRACE_POKEUSER, which costs less than setting every register. */
#define ARCH_PC_OFFSET __builtin_offsetof(struct user, regs.rip)

/** By which a thread finds its ring, for messages. */
#define ARCH_RING_REGISTER "GS"

enum {
    ARCH_PAGE_SIZE = 4096,
    ARCH_RED_ZONE = 128, /* bytes below the stack pointer that belong to the program */
    ARCH_MAX_INSTRUCTION = 15,
    ARCH_SYSCALL_SIZE = 2,
    ARCH_REACH = 1 << 30, /* the furthest that a displaced instruction may be from its place */
    ARCH_CONTEXT_WORDS = 22,
    ARCH_SIGNAL_CONTEXT_WORDS = 29,
};

/*
 * The ptrace requests. A thread can be killed at any moment, and then each of them fails: that is a
 * normal outcome, and its end is reported by a later stop. So most results need no check.
 */
#pragma once

#include "arch/arch.h"

#include <signal.h>

/**
 * Starts tracing a thread without stopping it. On failure, errno says why: EBUSY if its process is
 * in an exec, which may be waiting for the threads that are traced already to be served.
 */
bool tracee_seize(pid_t tid);

/**
 * The thread's next stop, of whatever kind, uses up the request; if none comes it is STOP_QUIET.
 */
void tracee_interrupt(pid_t tid);

enum resume_how {
    RESUME_RUN,
    RESUME_TO_SYSCALL,
    RESUME_ONE_STEP,
    RESUME_LISTEN, /* from STOP_GROUP: stay stopped until job control says otherwise */
    RESUME_DETACH,
};

/** `number` is the signal to deliver from a STOP_SIGNAL, or 0. */
void tracee_resume(pid_t tid, enum resume_how how, int number);

bool tracee_regs(pid_t tid, struct regs *out);
bool tracee_fpregs(pid_t tid, struct fpregs *out);
bool tracee_set_regs(pid_t tid, const struct regs *regs);
void tracee_set_pc(pid_t tid, remote_addr pc);

/** Zeroed if the thread has vanished. */
siginfo_t tracee_siginfo(pid_t tid);
void tracee_set_siginfo(pid_t tid, const siginfo_t *info);

/** In sigsuspend and its like, the mask that the call will put back. */
uint64_t tracee_mask(pid_t tid);
void tracee_set_mask(pid_t tid, uint64_t mask);

/** The signals that wait for this thread alone, or for any thread of its process. */
uint64_t tracee_pending(pid_t tid, bool shared);

/**
 * The new thread at STOP_CHILD and STOP_VFORK; the former id at STOP_EXEC. 0 if it has vanished.
 */
pid_t tracee_event_tid(pid_t tid);

/** At STOP_SYSCALL: whether the call is about to be made. */
bool tracee_enters_syscall(pid_t tid);

/** Where the thread's `struct rseq` is, or 0. */
remote_addr tracee_rseq(pid_t tid);

/** Whether the program has its own system calls turned into SIGSYS, as Wine does. */
enum dispatch {
    DISPATCH_OFF, /* or the kernel is older than 6.4, and does not say */
    DISPATCH_IDLE,
    DISPATCH_BLOCKING,
};

enum dispatch tracee_dispatch(pid_t tid);

/** Copies seccomp filter `index`, and returns its length, or -1 with errno set. */
long tracee_filter(pid_t tid, unsigned index, void *into);

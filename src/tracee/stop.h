/*
 * Waiting for traced threads. A signal's stop is looked at and never taken: it lasts until the
 * thread is resumed. If the tracer dies first, the kernel then delivers the stop's signal, where a
 * plain wait would have made it forget a trap and resume the thread in the middle of an
 * instruction.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

enum stop_kind {
    STOP_NONE,
    STOP_SIGNAL,  /* a signal is about to be delivered */
    STOP_QUIET,   /* interrupted, or new: the thread is on its way back to the program */
    STOP_GROUP,   /* the same, while job control has the process stopped */
    STOP_SYSCALL, /* at the entry or the exit of a system call */
    STOP_CHILD,   /* it has made a thread or a process */
    STOP_VFORK,   /* the same, and will wait for the child to exec or exit */
    STOP_VFORK_DONE,
    STOP_EXEC,
    STOP_EXITING,
    STOP_DEAD,
    STOP_MISSING, /* no traced thread has this id: an exec has given it the process's */
};

struct stop {
    enum stop_kind kind;
    pid_t tid;
    int number; /* the signal; for a dead thread, its status as a shell would give it */
};

struct stop stop_classify(const siginfo_t *info);

/** The stop of thread `tid`, or of any thread if that is 0. It does not block. */
struct stop stop_peek(pid_t tid);

/** Waits for one thread. Gives STOP_NONE at the deadline, or if it has exited with no report. */
struct stop stop_await(pid_t tid, uint64_t deadline);

/** Keeps a stop that has no signal from being seen again. A dead thread is reaped. */
void stop_take(struct stop stop);

/**
 * Sleeps until there may be a new stop, or until `deadline`. It can return early, and always does
 * if a stop has come since it was last called. Returns whether `wake_fd` (or -1) is readable.
 */
bool stop_sleep(int wake_fd, uint64_t deadline);

/** For a loop that waits for threads: lets them run, briefly at first and then by sleeping. */
void stop_idle(uint64_t since);

/** Whether to look again, and not to sleep, when no stop has come since `since`. */
bool stop_is_worth_polling(uint64_t since, uint64_t now);

/** Between two such looks: lets a target that shares our core run. */
void stop_yield(void);

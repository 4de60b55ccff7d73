/*
 * Waits that a stop would disturb. Most blocking calls restart by themselves, but epoll_wait and a
 * few others fail with EINTR when ptrace stops the thread, or shows it a signal that it ignores.
 * They are restarted here, with what was left of their timeout.
 */
#pragma once

#include "tracee/relay.h"

/** What is known of one thread's wait. Zeroed is nothing. */
struct wait {
    uint64_t sleeps; /* the thread's count of sleeps during the wait; 0 if none was seen */
    uint64_t seen;   /* when it was first seen asleep */
    struct processor_time began;
    uint64_t deadline; /* once the wait has been restarted */
    uint64_t timeout;  /* what it was restarted with */
    uint64_t ran;      /* the processor time that the thread had used by then */
    bool restarting;

    /* A socket's timeout starts again, so its call is watched, and interrupted at the deadline. */
    bool on_socket;
    bool is_renewed; /* by each part that it sends, as on a local socket */
    remote_addr sp;  /* tells the call from those of a handler */
    uint64_t file;   /* its descriptor_file */
};

/**
 * Notes the call that a thread is blocked in, since the kernel forgets when a wait began once it
 * ends. Returns whether the thread is asleep in a wait with a timeout that a stop could change.
 */
bool wait_observe(struct wait *wait, pid_t tid, const struct blocked_call *blocked);

/**
 * At a stop on the way back to the program. If the call has failed with EINTR, changes `regs` so
 * that it only fails if a handler runs, as it would untraced, and returns true. Without
 * `may_shorten` the timeout starts again: the program might use its register afterwards.
 */
bool wait_rescue(struct wait *wait, const struct memory *memory, pid_t tid, struct regs *regs,
                 bool may_shorten);

/**
 * Just before a rescued thread runs on, with signal `number` or 0: sets the timeout. A socket's
 * cannot be set: the thread polls in the `relay`, if it may, and is left `on_socket`.
 */
void wait_resume(struct wait *wait, const struct memory *memory, pid_t tid, int number,
                 const struct relay_job *relay);

/** Whether a call is one of these waits, and is sure to go on as it was after a stop. */
bool wait_can_be_resumed(pid_t tid, const struct blocked_call *blocked);

/** At the stop for the entry to a call. One that is `on_socket` must have both of its stops. */
void wait_enter(struct wait *wait, pid_t tid, const struct regs *regs);

/** For an entered wait that is `on_socket` and past its deadline: whether it would have ended. */
bool wait_has_expired(const struct wait *wait, pid_t tid);

/** Whether a stopped thread is in one of these waits, which a handler would now make fail. */
bool wait_is_fragile(const struct regs *regs);

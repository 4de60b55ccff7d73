/*
 * Finishing, inside the target, the calls that the kernel cannot restart as they were. A stop makes
 * a transfer that is half done return its count so far, and a socket's timeout start again. So the
 * thread is sent to the relay (see arch/relay.h), to move the rest or to poll for what is left of
 * the time. That holds after a detach and after the tracer's death too.
 *
 * At a signal or a quiet stop the thread is taken out again, so nothing else finds it there.
 *
 * The program's call would have held on to its file, but the relay has only the number, which
 * another thread can close and use again during the poll. So while a tracer is there, a transfer
 * ends if its file has changed, and a wait polls for long only in a process with no other thread.
 */
#pragma once

#include "arch/arch.h"
#include "tracee/layout.h"
#include "tracee/memory.h"
#include "tracee/procfs.h"

/** One for each address space. The code goes beside the gate, when it is first needed. */
struct relay {
    bool is_ours; /* an earlier ptracer's stays: a signal handler may yet return into it */
};

/** Whether the address is where the relay goes. */
bool relay_holds(const struct layout *layout, remote_addr address);

/** Whether the process has a vDSO with bytes to spare. */
bool relay_has_room(const struct memory *memory, const struct layout *layout);

/**
 * Whether a call is a blocking transfer that the relay would finish with nothing to show for it.
 */
bool relay_hides_a_stop(const struct memory *memory, pid_t tid, const struct blocked_call *call);

/** Whether a stopped thread is leaving such a call, with part of it done. */
bool relay_is_due(const struct memory *memory, pid_t tid, const struct regs *regs);

/** What relay_finish and relay_wait work on. The thread must be about to run, with no signal. */
struct relay_job {
    struct relay *relay;
    const struct memory *memory;
    const struct layout *layout;
    pid_t tid;
    bool may_linger; /* a wait may poll for more than an instant */
};

/**
 * Sends the thread on with its transfer, if that is due and possible. Returns the transfer's
 * descriptor_file, or 0: it is the `file` of the functions below.
 */
uint64_t relay_finish(const struct relay_job *job);

/**
 * For a thread that is to restart a call on a socket: makes it wait for `events` until `deadline`
 * first, and return `expiry` if none comes. False if that is not possible.
 */
bool relay_wait(const struct relay_job *job, short events, uint64_t deadline, long expiry);

/**
 * Whether a thread is leaving the relay's poll to go on: taken out now, it would get no further.
 */
bool relay_has_polled(const struct memory *memory, const struct layout *layout,
                      const struct regs *regs, uint64_t file);

/**
 * If a stopped thread is in the relay, changes `regs` to those of the program's own call, as a stop
 * would have left it, and returns true. `deadline` is that of a wait which is not over, or 0.
 */
bool relay_leave(const struct memory *memory, const struct layout *layout, struct regs *regs,
                 uint64_t file, uint64_t *deadline);

/** Takes the code away, if it is ours. No thread may be in it. */
MUST_USE struct error *relay_close(struct relay *relay, const struct memory *memory,
                                   const struct layout *layout);

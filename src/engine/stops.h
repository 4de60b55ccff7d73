/* Serving stops: each is dispatched by its kind, and ends with the thread resumed or held. */
#pragma once

#include "engine/state.h"

/** The thread can be gone afterwards. Its space stays until spaces_collect. */
void stop_serve(struct engine *engine, struct stop stop);

/**
 * Resumes with signal `number`, or 0. During a hold, the thread gets no further than a quiet stop.
 */
void thread_resume(struct thread *thread, int number);

/** Gives the kernel `thread->regs`, so that the tracer's death cannot leave half of a change. */
void thread_store_regs(struct thread *thread);

/** The same, and sets the signal mask. */
void thread_store_state(struct thread *thread, uint64_t mask);

/**
 * Reads the registers of a thread on its way back to the program, and keeps the stop from failing
 * its system call. False if it has vanished.
 */
bool thread_fetch_regs(struct thread *thread);

/** Whether a thread in a quiet stop has hit one of our sites, and has yet to report that. */
bool thread_has_trap_pending(const struct thread *thread);

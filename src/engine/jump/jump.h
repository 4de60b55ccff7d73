/*
 * The jump engine, as the rest of the engine sees it.
 *
 * It takes over from breakpoints. Every probe is first armed as a trap; then, with the threads
 * held, the entries that can safely be so become jumps to stubs, and their uses are marked
 * `is_logged`. Whatever a stub cannot do, at any time, is done by a trap again. The records that
 * stubs write go through the same table of open calls, and are drained before any stop is served.
 *
 * The stack is never written. A function's exits are its own return instructions or, if it has
 * other ways out, the return addresses of its callers; a call from a caller that has no jump yet
 * stops.
 *
 * Each function here does nothing for a space that has no jumps.
 */
#pragma once

#include "engine/state.h"

void jump_engine_free(struct engine *engine);
void jump_forget_probe(struct probe *probe);

/** Asks for jump_update. */
void jump_schedule(struct space *space);

/** The same, when the uses of the space may have changed. */
void jump_notice(struct space *space);

/** The same, when only one site has gained a use, or has one that rests or wakes. */
void jump_notice_site(struct space *space, remote_addr address);

/** The chore that lays and lifts jumps, and hands out rings. */
void jump_update(struct space *space);

/** Reports what has been logged so far. `stopped` is a thread that stands still, or NULL. */
void jump_drain(struct space *space, struct thread *stopped);
void jump_drain_all(struct engine *engine);

/** From the main loop. Returns whether records come so fast that it should not sleep. */
bool jump_poll(struct engine *engine, bool is_tick);

/** At a new thread's first stop, with its `regs`: it must not write to its parent's ring. */
void jump_welcome(struct thread *thread);

/** The same, for a stopped child that is let go unseen. */
void jump_disown(pid_t tid);

/** Before a thread is forgotten. */
void jump_drop_thread(struct thread *thread);

/** A call ends with no record: the exit of a later one must not find what its entry has left. */
void jump_forget_frame(const struct space *space, remote_addr function, remote_addr frame);

/** A seccomp filter is coming, which may forbid the system calls of stubs. */
void jump_distrust(struct space *space);

/** Serves a thread on a site with HOOK_STUB. */
void jump_serve_stop(struct thread *thread);

/**
 * True if the signal is only a stub's doing: a tap has faulted, or a program that steps itself has
 * run an instruction of ours. The tap's work is then done for it.
 */
bool jump_absorb_fault(struct thread *thread, int number);

/** At a stop for a signal or a trap, before it is served. */
void jump_note_stop(struct thread *thread);

/**
 * Among the instructions that a stub has taken over, a thread has no address of its own to show a
 * handler. If it is there, lets it run on, sends the signal again a moment later and returns true.
 */
bool jump_defer_signal(struct thread *thread, int number);

/** Before a signal is delivered: takes the thread out of any tap, and out of its stub if it can. */
void jump_prepare_signal(struct thread *thread, int number);

/** Whether `address` is in an arena of stubs. */
bool jump_holds(const struct space *space, remote_addr address);

/** For an instruction that a stub has taken over: where its breakpoint goes. Otherwise 0. */
remote_addr jump_perch(const struct space *space, remote_addr address);

/** Changes `size` bytes that were read from `address` into what they are without jumps. */
void jump_uncover(const struct space *space, remote_addr address, uint8_t *code, size_t size);

/** Looks at some jumps, and has them laid again, with a warning, if they have gone. */
void jump_check(struct space *space);

/** The code in `span` has been unloaded. */
void jump_forget_code(struct space *space, struct span span);

/** Takes out of a forked child the jumps in code that its parent has unloaded since. */
void jump_heal_copy(const struct space *space, const struct space *parent);

/** For the child of a fork, which has the parent's stubs and none of its rings. */
void jump_inherit(struct space *space, const struct space *parent);

/** The space is being left: nothing more is reported. */
void jump_fall_silent(struct space *space);

/** For a held space: lifts all jumps, and takes the threads out of stubs. */
MUST_USE struct error *jump_withdraw(struct space *space);

/** After that, once no site is armed. */
MUST_USE struct error *jump_unmap(struct space *space);

/** Forgets all, without touching the process. */
void jump_forget(struct space *space);

/**
 * For a space that is held and not armed yet: takes out what a killed ptracer's jumps left.
 * `is_suspect` says that one has been there.
 */
MUST_USE struct error *jump_clear_leftovers(struct space *space, const struct maps *maps,
                                            bool is_suspect);

/*
 * A thread that hits a breakpoint with SIGTRAP blocked loses its process's action for that signal,
 * and dies if there is no tracer. So SIGTRAP is kept out of every real mask, and the thread is
 * shown what it believes. A signal handler's return restores a mask unseen, so a belief is kept
 * together with the mask that it goes with.
 */
#pragma once

#include "engine/state.h"

#define TRAP_BIT SIGNAL_BIT(SIGTRAP)

/** Whether a thread whose real mask is `mask` believes SIGTRAP blocked. */
bool masks_believes(const struct thread *thread, uint64_t mask);

/** Records what the thread believes a whole mask to be. It changes nothing in the kernel. */
void masks_remember(struct thread *thread, uint64_t believed);

/** The same for the mask that it now has, which a later ptracer is told of too. */
void masks_note(struct thread *thread, uint64_t believed);

/** Takes SIGTRAP out of a stopped thread's real mask, if it has got in. */
void masks_adopt(struct thread *thread);

/**
 * For a thread on the first instruction of a handler, whose action has been `stripped` of SIGTRAP
 * or not. Returns whether the handler believes that blocked.
 */
bool masks_enter_handler(struct thread *thread, bool stripped);

/** For a thread on the guard's first instruction: gives it the mask of the program's `action`. */
void masks_enter_trap_handler(struct thread *thread, struct signal_action action);

/**
 * For a thread that is about to return from a handler. The real mask can be the same inside a
 * handler for SIGTRAP as outside, so a program that has one must be seen doing this.
 */
void masks_leave_handler(struct thread *thread);

/** Makes a stopped thread's real mask what it believes. */
void masks_restore(struct thread *thread);

void masks_inherit(struct thread *child, const struct thread *parent);

/* Putting the guard into a space, keeping its tables true, and taking it out. See arch/guard.h. */
#pragma once

#include "engine/state.h"

/** The space must be held. If this fails with no arena mapped, only the gate has been written. */
MUST_USE struct error *guard_install(struct space *space);

/** Makes the guard the process's action again, after the kernel has reset that. */
void guard_repair(struct process *process);

/** Looks for what hooks cannot see: an action that is no longer the guard, a new seccomp filter. */
void guard_check(struct space *space);

/** Whether the kernel has SIGTRAP as ignored, or the process has gone. */
bool guard_finds_ignoring(pid_t pid);

/** Gives the process its own actions back, or those that it should have kept across an exec. */
MUST_USE struct error *guard_remove(struct process *process);

/** Tells the guard where a trap that is not ours should go. */
void guard_publish_action(struct space *space, struct signal_action action);

/** The program has changed its action, which the guard stands in for. */
void guard_change_action(struct process *process, struct signal_action action);

/** From now on the guard makes no system call to heal the text. */
void guard_forbid_healing(struct space *space);

/** Records, for a later ptracer, the signals whose actions have been stripped of SIGTRAP. */
void guard_publish_stripped(struct space *space, uint64_t signals);

/** Records, for a later ptracer, that the thread believes SIGTRAP blocked beside `mask`. */
void guard_publish_mask(struct thread *thread, uint64_t mask);
void guard_withdraw_mask(struct thread *thread);

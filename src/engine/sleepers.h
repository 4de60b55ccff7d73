/*
 * Threads that wait in the kernel. Tracing wakes them: by its stops, and by the signals that the
 * program ignores, which the kernel no longer drops. Each goes back to its call none the wiser.
 */
#pragma once

#include "engine/state.h"

/** Whether a running thread is asleep, in the program's own code, where a stop could disturb it. */
bool sleeper_is_light(struct thread *thread);

/** At a stop on the way back to the program: changes `thread->regs`, and the kernel's too. */
void sleeper_rescue(struct thread *thread);

/** Just before a thread runs on or is let go, with signal `number` or 0. */
void sleeper_resume(struct thread *thread, int number);

/** For a thread that stops as it enters or leaves a call. Returns whether it needs a quiet stop. */
bool sleeper_pass(struct thread *thread);

/** At each tick: looks at some threads, since the kernel forgets when a wait began. */
void sleepers_observe(struct engine *engine);

/** At `engine->next_expiry`: ends the waits on sockets whose timeouts a stop has started again. */
void sleepers_expire(struct engine *engine, uint64_t now);

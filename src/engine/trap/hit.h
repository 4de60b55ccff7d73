/* A thread has run into a site: what that means, and how the thread goes on. */
#pragma once

#include "engine/state.h"

/** For a stop with SIGTRAP, with the thread's `regs`. False if the signal is the program's own. */
bool hit_serve(struct thread *thread);

/** In place of a stub: serves the site's logged uses, for a thread whose program has `regs`. */
void hit_serve_logged(struct thread *thread, struct site *site, const struct regs *regs);

/** In place of a stub: ends the calls that return to a caller which sees `regs`. */
void hit_serve_return(struct thread *thread, const struct regs *regs);

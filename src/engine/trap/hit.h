/* A thread has run into a site: what that means, and how the thread goes on. */
#pragma once

#include "engine/state.h"

/** For a stop with SIGTRAP, with the thread's `regs`. False if the signal is the program's own. */
bool hit_serve(struct thread *thread);

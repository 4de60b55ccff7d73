/* Passing on the program's own signals, its own SIGTRAP among them. */
#pragma once

#include "engine/state.h"

/** Serves the stop of a thread, with its `regs`, for a signal that is not one of our traps. */
void signal_serve(struct thread *thread, int number);

/** At the quiet stop that follows a delivery, which is on the handler's first instruction. */
void signal_finish_delivery(struct thread *thread);

struct site;

/** A signal comes between a hit and its instruction: the next hit there is not a new one. */
void signal_expect_repeat(struct thread *thread, const struct site *site);

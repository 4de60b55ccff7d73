/*
 * The program's signal actions. A handler whose `sa_mask` has SIGTRAP would die of a breakpoint if
 * the tracer had just gone, so the bit is kept out of the kernel's copy.
 */
#pragma once

#include "engine/state.h"

/** Reads the kernel's action into `old` and sets it from `next`. Either can be NULL. */
MUST_USE struct error *actions_exchange(struct process *process, int number,
                                        const struct signal_action *next,
                                        struct signal_action *old);

/** Does for the program what it asks of rt_sigaction, for any signal but SIGTRAP. */
MUST_USE struct error *actions_change(struct process *process, int number,
                                      const struct signal_action *next, struct signal_action *old);

/** Takes the bit out of the actions for the signals in `caught`, if the process has the guard. */
MUST_USE struct error *actions_strip(struct process *process, uint64_t caught);

/** Puts it back into those in `stripped_actions`. */
MUST_USE struct error *actions_restore(struct process *process);

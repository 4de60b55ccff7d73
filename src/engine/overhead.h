/* What probes cost their targets: resting them under a limit, and a warning where there is none. */
#pragma once

#include "engine/state.h"

/* Estimates, in nanoseconds. A record's has a share for the tracer's work beside the target. */
enum {
    OVERHEAD_OF_STOP = 12000,
    OVERHEAD_OF_RECORD = 40,
    OVERHEAD_OF_REJECTION = 5,
};

/** `calls` is 1 for an entry. */
static inline void overhead_charge(struct engine *engine, struct probe *probe,
                                   const struct thread *thread, uint64_t cost, unsigned calls)
{
    probe->last_pid = thread->process->pid;
    budget_charge(&engine->budget, &probe->gauge, cost, calls);
}

/** For the time that all threads of a target stood still. */
void overhead_charge_pause(struct engine *engine, uint64_t length);

/** From the main loop, once the budget's deadline has come. */
void overhead_review(struct engine *engine, uint64_t now);

/** Tells the listener of a rest so far, if the probe is at one. */
void overhead_report(struct engine *engine, struct probe *probe);
void overhead_report_all(struct engine *engine);

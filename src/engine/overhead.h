/* What probes cost their targets: resting them under a limit, and a warning where there is none. */
#pragma once

#include "engine/state.h"

/* Estimates, in nanoseconds. About half of each is the target's work, and half the tracer's. */
enum {
    OVERHEAD_OF_STOP = 12000,
    OVERHEAD_OF_STOP_AND_STEP = 36000, /* with no slot to go on through */
    OVERHEAD_OF_BACKTRACE = 20000,
    OVERHEAD_OF_RECORD = 120, /* and one for every two bytes */
    OVERHEAD_OF_RECORD_IN_SERIES = 40,
    OVERHEAD_OF_REJECTION = 25,
    OVERHEAD_OF_QUICK_REJECTION = 10,
};

/** `calls` counts the entries among the hits that `cost` is for. */
static inline void overhead_charge(struct engine *engine, struct probe *probe,
                                   const struct thread *thread, uint64_t cost, unsigned calls)
{
    probe->last_pid = thread->process->pid;
    engine->last_charged = thread->tid;
    budget_charge(&engine->budget, &probe->gauge, cost, calls);
}

/** The same, for a hit that has stopped the thread. */
void overhead_charge_stop(struct probe *probe, const struct thread *thread, unsigned calls);

/** The same, for a record of `size` bytes that is not in a series. */
static inline void overhead_charge_record(struct engine *engine, struct probe *probe,
                                          const struct thread *thread, size_t size, unsigned calls)
{
    overhead_charge(engine, probe, thread, OVERHEAD_OF_RECORD + size / 2, calls);
}

/** The same, for the calls of a series. The first is as dear as any other call. */
static inline void overhead_charge_series(struct engine *engine, struct probe *probe,
                                          const struct thread *thread, unsigned calls)
{
    uint64_t one_end = OVERHEAD_OF_RECORD + (calls - 1) * (uint64_t)OVERHEAD_OF_RECORD_IN_SERIES;
    overhead_charge(engine, probe, thread, 2 * one_end, calls);
}

/** For the time that all threads of a target stood still. */
void overhead_charge_pause(struct engine *engine, uint64_t length);

/**
 * The processor time that the engine uses counts against a limit, except between these two. The
 * second takes what the first returned.
 */
uint64_t overhead_begin_upkeep(const struct engine *engine);
void overhead_end_upkeep(struct engine *engine, uint64_t began);

/** From the main loop, once the budget's deadline has come. */
void overhead_review(struct engine *engine, uint64_t now);

/** Tells the listener of a rest so far, if the probe is at one. */
void overhead_report(struct engine *engine, struct probe *probe);
void overhead_report_all(struct engine *engine);

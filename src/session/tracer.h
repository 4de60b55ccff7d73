/*
 * The tracer carries out commands. It owns the engine, and so the same rules hold: one thread makes
 * every call up to tracer_detach and then ends, and SIGCHLD is blocked in the whole process. While
 * it holds a target, that thread waits for no disk, short of a full queue.
 *
 * What it has to tell the user goes through say().
 */
#pragma once

#include "base/error.h"
#include "model/command.h"
#include "model/event.h"

struct launch;
struct tracer;

/**
 * Does all of the first command that leaves the targets alone: it checks the processes, reads debug
 * information, and refuses what is wrong. It can take long, and being killed in it harms nothing.
 * `launch` is the child to run, or NULL to attach.
 */
MUST_USE struct error *tracer_new(const struct command *command, struct launch *launch,
                                  struct tracer **out);

/** Does the rest, and returns once the probes are armed. After an error, no session is left. */
MUST_USE struct error *tracer_start(struct tracer *tracer, const struct command *command);

/** Detaches first, if that has not been done. */
void tracer_free(struct tracer *tracer);
DEFINE_AUTO(tracer)

/** Serves the targets until `wake_fd` is readable or `deadline` has come, or for less. */
void tracer_run(struct tracer *tracer, int wake_fd, uint64_t deadline);

/** Readable when work in the background is done: tracer_run must be woken by it. */
int tracer_wake_fd(const struct tracer *tracer);

/** Whether it is time for tracer_detach: no process is left, a limit was reached, or a failure. */
bool tracer_is_done(const struct tracer *tracer);

/** Ends every session at one instant, and restores the targets. It does not wait for the disk. */
void tracer_detach(struct tracer *tracer);

/** After tracer_detach: waits for all work in the background, so that every order can end. */
void tracer_await_disk(struct tracer *tracer);

/** Whether to say what was written, and with which paths. Lost events are always said. */
enum summary {
    SUMMARY_NONE,
    SUMMARY_RELATIVE,
    SUMMARY_ABSOLUTE,
};

/**
 * After tracer_detach: waits for the disk, and says what was written and what never matched.
 * Returns false if anything has failed, now or earlier.
 */
bool tracer_finish(struct tracer *tracer, enum summary summary);

struct viewer {
    void (*show)(void *context, const struct event *event);
    void *context;
};

/** Shows each event as it is recorded, from the first base that records. Zeroed shows none. */
void tracer_set_viewer(struct tracer *tracer, struct viewer viewer);

bool tracer_holds(const struct tracer *tracer, pid_t pid);

/** Whether job control has stopped the process. */
bool tracer_sees_stopped(const struct tracer *tracer, pid_t pid);

/** When the first process last received this signal, or 0. */
uint64_t tracer_last_signal(const struct tracer *tracer, int number);

/*
 * The tracer carries out commands. It runs the engine on a thread of its own, so every function
 * here may be called from any other thread, and from several at once.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <sys/types.h>

struct command;
struct launch;
struct tracer;

/** What a command has to say, whether it succeeds or not. Zeroed is empty. */
struct reply {
    struct buffer output; /* for standard output: a status, completions */
    struct buffer notes;  /* for `say`: one message a line, with no prefix */
};

static inline void reply_free(struct reply *reply)
{
    buffer_free(&reply->output);
    buffer_free(&reply->notes);
}

/** Takes whole lines of the live view, and may block. Returns false to be called no more. */
typedef bool view_sink(void *context, struct bytes lines);

/** Touches no process yet. SIGCHLD must be blocked in the whole process. */
struct tracer *tracer_new(void);

/** Detaches first, if that has not been done. Every view must have ended. */
void tracer_free(struct tracer *tracer);

/**
 * Carries out the first command, on the child in `launch` or, if that is NULL, on the command's
 * processes. Returns once the probes are armed. After an error the targets are as they were.
 */
MUST_USE struct error *tracer_start(struct tracer *tracer, const struct command *command,
                                    struct launch *launch, struct reply *reply);

/**
 * Carries out a later command, whole or not at all, and returns when it is in force. Commands take
 * turns, and one that comes before tracer_start has returned waits for it. Once the tracer has
 * ended, each fails with a message that says so.
 */
MUST_USE struct error *tracer_execute(struct tracer *tracer, const struct command *command,
                                      struct reply *reply);

/** Whether `pid` is one of the traced processes. */
bool tracer_holds(struct tracer *tracer, pid_t pid);

/** Becomes readable, for good, once the targets are let go or gone and every session is whole. */
int tracer_ended_fd(const struct tracer *tracer);

/** Detaches, if the tracer has not ended. Returns what ended it, if that was a failure. */
MUST_USE struct error *tracer_finish(struct tracer *tracer);

struct view;

/**
 * Shows the events that are recorded from now on, as text, calling `sink` on a new thread. A slow
 * sink never holds a target: events are skipped, and a line says how many.
 */
struct view *tracer_view_begin(struct tracer *tracer, bool colour, view_sink *sink, void *context);

/** With `drain`, first shows what is queued. Waits for the sink to return. */
void tracer_view_end(struct tracer *tracer, struct view *view, bool drain);

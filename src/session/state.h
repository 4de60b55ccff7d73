/* The tracer's state, shared by the files of this room that make it up. */
#pragma once

#include "session/hooks.h"
#include "session/recording.h"

enum {
    MAX_BASES = 1024
};

struct tracer {
    struct targets targets;
    struct image_options images;
    struct engine_options options;
    struct launch *launch;     /* or NULL */
    int bell;                  /* the workers ring it */
    struct worker *forerunner; /* does the slow part of a command before it is carried out */
    size_t order_count;
    VEC(struct recording *) recordings;
    struct hooks hooks;
    struct viewer viewer;

    uint64_t end_at; /* --duration of the first command, or NEVER */
    uint64_t signal_times[NSIG];
    bool has_children;   /* --children */
    bool follows_images; /* the first command has seen those that were there at the start */
    bool is_started, is_done, has_failed;
};

/** What the engine tells the tracer. */
struct engine_listener tracer_listener(struct tracer *tracer);

/** Brings the probes, and which base is viewed, into line with what is being recorded. */
void tracer_arm(struct tracer *tracer);

/** Takes in the calls that were made before now, so that a change cannot reach back to them. */
void tracer_catch_up(struct tracer *tracer);

/** Says what has failed in each base, unless an order waits to tell its client. */
void tracer_tell_mishaps(struct tracer *tracer);

/** The one that has this resolved base, or NULL. */
struct recording *tracer_find_recording(const struct tracer *tracer, const char *base);

/** Ends them all at one instant, and for good. */
void tracer_end_sessions(struct tracer *tracer);

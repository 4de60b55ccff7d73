/* A tracer at work: on a thread of its own, between the targets, its clients and its signals. */
#pragma once

#include "cli/signals.h"

struct service_options {
    const struct command *command;
    struct launch *launch; /* or NULL, to attach */
    struct signals *signals;
    bool has_prompt; /* which shows the events itself, as a client */

    /** Called on the tracer's thread once the probes are armed. */
    void (*armed)(void *context);
    void *context;
};

struct service_outcome {
    int status;
    bool was_armed;
};

/** Returns when the targets are gone or let go and all is written. It says its own errors. */
struct service_outcome service_run(const struct service_options *options);

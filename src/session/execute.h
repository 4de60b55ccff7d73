/* Carrying out a later command: all of it, or none. */
#pragma once

#include "session/state.h"

/** Whether the command may name a base that the tracer does not have yet. */
bool command_creates_base(const struct command *command);

/**
 * `base` is the resolved one that the command means, and `*out` its recording. Every call that
 * begins afterwards obeys the command, but the sessions that it opens and ends may not be on disk
 * yet.
 */
MUST_USE struct error *tracer_execute(struct tracer *tracer, const struct command *command,
                                      const char *base, struct recording **out);

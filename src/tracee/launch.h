/* Starting a program so that it can be traced from its first instruction. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct launch;

/**
 * Forks a child that waits, and then execs `argv`, searching PATH. Call it before making threads or
 * changing signal dispositions, masks or limits, so that the program inherits what ptracer did.
 */
MUST_USE struct error *launch_prepare(char *const argv[], struct launch **out);

pid_t launch_pid(const struct launch *launch);

/** Lets the child exec. */
void launch_release(struct launch *launch);

/** Tells of a status, as a shell would give it, that a wait for traced threads has taken. */
void launch_ended(struct launch *launch, int status);

/** Waits for the program to end, if it has not. Gives its status as a shell would. */
int launch_wait(struct launch *launch);

/** A child that was never let go ends without running the program. */
void launch_free(struct launch *launch);
DEFINE_AUTO(launch)

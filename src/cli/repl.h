/* The interactive prompt. */
#pragma once

#include "model/command.h"

/**
 * Reads commands from the terminal, or a script from standard input, for the tracer that holds the
 * command's first process. Of the rest of `command`, only `base` and `quiet` matter.
 *
 * It is a client of that tracer even if that runs on other threads of this process, which must then
 * block SIGINT and show no live view of their own. With `owns_tracer`, quitting detaches. It also
 * returns when the tracer hangs up. Gives the exit status.
 */
int repl_run(const struct command *command, bool owns_tracer);

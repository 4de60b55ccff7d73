/* The interactive prompt. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/**
 * Reads commands from the terminal, or a script from standard input, for the tracer that holds
 * `pid`. It is a client of that tracer even if that runs on other threads of this process, which
 * must then block SIGINT and show no live view of their own. With `owns_tracer`, quitting detaches.
 * Returns the exit status.
 */
int repl_run(pid_t pid, bool owns_tracer);

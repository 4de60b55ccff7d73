/* The one table of options: command lines, files of options, messages and the REPL all use it. */
#pragma once

#include "base/error.h"
#include "model/command.h"

#include <stdio.h>

enum {
    COMMAND_MAX_OPTIONS = 16384, /* and as many patterns */
    COMMAND_MAX_PIDS = 4096,
    COMMAND_MAX_BYTES = 1 << 20, /* of a file of options, and of a message */
    COMMAND_MAX_NESTING = 8,     /* of files of options */
};

enum command_source {
    SOURCE_RUN = 1,     /* ptracer run ...: the first word that is no option starts the program */
    SOURCE_ATTACH = 2,  /* ptracer -p PID ... */
    SOURCE_MESSAGE = 4, /* from a client: it cannot name a file of options */
};

/**
 * Parses `argv`, which ends with NULL and holds neither "ptracer" nor "run". Unless `help` or
 * `version` is set, a command to run has a program and one to attach has a pid. Any thread may call
 * it.
 */
MUST_USE struct error *command_parse(enum command_source source, char *const argv[],
                                     struct command **out);
void command_free(struct command *command);
DEFINE_AUTO(command)

/**
 * --help, or --help-all: for `ptracer run` with SOURCE_RUN, and otherwise for ptracer as a whole.
 */
void options_print_help(enum command_source source, bool all, FILE *out);

/* `ptracer run`. */
#pragma once

#include "model/command.h"

/** Returns the program's exit status, or ptracer's own if the program never ran. */
int run_command(const struct command *command);

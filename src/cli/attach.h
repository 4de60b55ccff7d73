/* `ptracer -p PID`: attaching, or being the client of the ptracer that has. */
#pragma once

#include "model/command.h"

/** Returns the exit status. With --background, it returns in two processes. */
int attach_command(const struct command *command);

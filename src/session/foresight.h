/* Which debug information a command is likely to need, before its patterns are searched for. */
#pragma once

#include "debuginfo/debug_file.h"
#include "model/command.h"
#include "session/targets.h"

/** Whether it asks for values or source files. */
bool command_wants_debug_information(const struct command *command);

/** Downloads it, if debuginfod is set up: only while no target is held. */
void foresee_downloads(const struct targets *targets, const struct command *command);

struct unpackings {
    struct unpacking **items;
    size_t len, cap;
};

/** Appends what is still compressed. What it overlooks is unpacked on first use. */
void foresee_unpackings(const struct targets *targets, const struct command *command,
                        struct unpackings *out);

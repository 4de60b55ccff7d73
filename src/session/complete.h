/* Completion for the REPL. Each function appends its candidates, one a line. */
#pragma once

#include "session/targets.h"

/** The names of the functions that start with `prefix`, sorted. */
void complete_function(const struct targets *targets, const char *prefix, struct buffer *out);

/** For FUNCTION@PARTIAL, the whole items that PARTIAL can become. */
void complete_item(const struct targets *targets, const char *text, struct buffer *out);

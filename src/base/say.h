/* Messages for the user. Any thread may call these. */
#pragma once

#include "base/error.h"

/** Writes "ptracer: MESSAGE\n" to standard error. Newlines stay; other controls are escaped. */
void say(const char *format, ...) PRINTF(1, 2);

/** Says the error, if there is one, and frees it. */
void say_error(struct error *err);

/** Takes a finished message, with its prefix and newline. */
typedef void say_sink(void *context, const char *message);

/** Sends all later messages to `sink`, one at a time; NULL goes back to standard error. */
void say_redirect(say_sink *sink, void *context);

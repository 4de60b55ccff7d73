/* Messages for the user. Any thread may call these. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/** Writes "ptracer: MESSAGE\n" to standard error. Newlines stay; other controls are escaped. */
void say(const char *format, ...) PRINTF(1, 2);

/** Appends what say("%s", text) would write. */
void say_into(struct buffer *out, const char *text);

/** Says the error, if there is one, and frees it. */
void say_error(struct error *err);

/** The same, and gives the exit status that goes with it. */
int status_of_error(struct error *err);

/** Takes a finished message, with its prefix and newline. */
typedef void say_sink(void *context, const char *message);

/** Sends all later messages to `sink`, one at a time; NULL goes back to standard error. */
void say_redirect(say_sink *sink, void *context);

/** The same for the calling thread alone. It overrides that, and never waits for another thread. */
void say_redirect_thread(say_sink *sink, void *context);

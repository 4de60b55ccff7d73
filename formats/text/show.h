/* Values, times and counts as text for people. All that these append is safe for a terminal. */
#pragma once

#include "model/event.h"

/** Appends a function's, a module's or a thread's name. */
void show_name(struct buffer *out, const char *name);

/** Appends "FUNCTION (FILE:LINE)", or as much as is known. */
void show_frame(struct buffer *out, const struct frame *frame);

/** Appends the value at the cursor, as in `{status=200, path="/a"}`, and moves past it. */
void show_value(struct buffer *out, struct cursor *cursor, const struct type *type);

/** Appends "KEY=VALUE, ..." for an event's items other than its return value. */
void show_arguments(struct buffer *out, const struct event *event);

/** Appends " = RESULT then (KEY=VALUE, ...)", as far as the exit has them. The marks enclose
 * RESULT. */
void show_outcome(struct buffer *out, const struct event *exit, const char *start, const char *end);

enum {
    DURATION_WIDTH = 10
};

/** Appends a time such as "41.250 us", padded on the left to `width`. */
void show_duration(struct buffer *out, uint64_t nanoseconds, size_t width);

/** Describes a mark, a loss, a change of spec or a throttled probe. */
void show_notice(struct buffer *out, const struct event *event);

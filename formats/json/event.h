/* An event as one JSON object: the JSON export, and the lines of a JSON session. */
#pragma once

#include "formats/json/values.h"

extern const char *const json_event_kinds[EVENT_KINDS];
extern const char *const json_exit_hows[EXIT_CUT + 1];

/**
 * Appends the object and leaves it open, so that the caller can add members. Returns false if it
 * does not give every bit of the values or the text.
 */
bool json_open_event(struct json_values *values, struct buffer *out, const struct event *event);

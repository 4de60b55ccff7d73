/*
 * What passes over the control socket: JSON objects, one a line.
 *
 *     tracer   {"protocol":1}, or {"protocol":1,"refused":WHY} and it hangs up
 *     client   {"options":["--pid=42","--patch=f"]}
 *     tracer   {"status":0,"out":TEXT,"messages":TEXT}
 *     tracer   {"view":LINES}, at any time after it has answered --watch
 */
#pragma once

#include "base/error.h"
#include "model/command.h"

enum {
    MESSAGE_PROTOCOL = 1,
    MESSAGE_MAX_NESTING = 4,
    MESSAGE_MAX_REPLY = 256 << 20,
};

/* Each of these appends one line. */
void message_put_greeting(struct buffer *out, const char *refusal);
void message_put_request(struct buffer *out, const struct words *options);
void message_put_reply(struct buffer *out, const struct reply *reply);
void message_put_view(struct buffer *out, struct bytes lines);

/** A refusal is an error, and so is another protocol. */
MUST_USE struct error *message_get_greeting(struct bytes line);
MUST_USE struct error *message_get_request(struct bytes line, struct command **out);
MUST_USE struct error *message_get_reply(struct bytes line, struct reply *out);
MUST_USE struct error *message_get_view(struct bytes line, struct buffer *lines);

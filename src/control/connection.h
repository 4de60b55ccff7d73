/* The server's side of one client: bounded buffers over a socket that never blocks. */
#pragma once

#include "base/bytes.h"

struct request;

struct connection {
    int fd;
    uint64_t opened_at;
    struct buffer input;
    size_t scanned; /* so much of the input holds no newline */
    struct buffer output;
    size_t sent;
    struct buffer view; /* lines that wait for the output to drain */
    uint64_t skipped;   /* lines after those, for which there was no room */

    struct request *request; /* it has no answer yet, and nothing more is read until then */
    bool has_spoken;
    bool watches;
    bool is_closing; /* once the output is sent */
    bool is_broken;
};

struct connection *connection_new(int fd);
void connection_free(struct connection *connection);

/** Whether it can take another request. */
static inline bool connection_is_idle(const struct connection *connection)
{
    return !connection->request && !connection->output.len && !connection->is_closing &&
           !connection->is_broken;
}

/** Reads what has arrived. */
void connection_receive(struct connection *connection);

/** Moves the next whole line, less its newline, into the empty `line`, if one has arrived. */
bool connection_take_line(struct connection *connection, struct buffer *line);

/** Sends as much as the socket takes: the output, and then the view unless an answer is due. */
void connection_send(struct connection *connection);

void connection_add_view(struct connection *connection, struct bytes lines);

/*
 * The tracer's end of the control socket. A thread of its own talks to clients, so none of them can
 * hold up the thread that serves the targets. It serves the tracer's own user and root.
 */
#pragma once

#include "base/error.h"
#include "model/command.h"

enum {
    SERVER_MAX_CLIENTS = 64
};

struct server;
struct request;

/**
 * Clients find it by this process's id, so open it after the last fork, and before taking hold of a
 * target. Its thread blocks every signal.
 */
MUST_USE struct error *server_open(struct server **out);

/** Sends what has been answered and published, for a moment at most, and hangs up on the rest. */
void server_free(struct server *server);

/** Readable while requests wait. Only server_take reads it. */
int server_wake_fd(const struct server *server);

/** The oldest waiting request, or NULL. Each must be answered, now or later, before server_free. */
struct request *server_take(struct server *server);

/** Valid until the answer. The caller checks that its `pids` are still this tracer's. */
const struct command *request_command(const struct request *request);

/** From any thread; it never waits. Frees the request and leaves `reply` empty. */
void server_answer(struct server *server, struct request *request, struct reply *reply);

/** Whether a client has asked for the live view. One atomic load. */
bool server_is_watched(const struct server *server);

/**
 * Sends whole lines to the clients that watch, from any thread; it never waits. They may be in
 * colour, which a client removes if it must. One that falls behind loses lines, and is told.
 */
void server_publish(struct server *server, struct bytes lines);

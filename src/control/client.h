/* The client's end of the control socket. */
#pragma once

#include "base/error.h"
#include "model/command.h"

struct client;

/**
 * Connects to the ptracer that holds `pid`, and checks that the peer is that process, run by this
 * user or root (root may command anyone's). `*out` is NULL, with no error, if the process does not
 * exist, is not traced, or is traced by something else: attaching says which.
 */
MUST_USE struct error *client_connect(pid_t pid, struct client **out);

/**
 * The same, for a caller that will attach if there is no tracer. Then `*claim` is a descriptor (or
 * -1) that makes other such callers wait, so that they become its clients. Close it, in every
 * process that has it, once the attach has succeeded or failed.
 */
MUST_USE struct error *client_connect_or_claim(pid_t pid, struct client **out, int *claim);

/** One more connection to the same tracer. */
MUST_USE struct error *client_connect_again(const struct client *first, struct client **out);

void client_free(struct client *client);
DEFINE_AUTO(client)

/**
 * Sends a parsed command and waits for the reply. An error means that none came, and its `number`
 * is EPIPE if the tracer has gone. Not for a client that watches.
 */
MUST_USE struct error *client_call(struct client *client, const struct command *command,
                                   struct reply *reply);

/** After a command with `watch`: readable when client_read_view has something. */
int client_fd(const struct client *client);

/** Waits for more of the live view and appends it. False once the tracer has gone. */
bool client_read_view(struct client *client, bool colour, struct buffer *lines);

/** Prints a reply on standard error and standard output, and gives its status. */
int client_print(const struct reply *reply);

/** client_call, with the reply printed, and then the view if it was asked for. Gives the status. */
int client_run(struct client *client, const struct command *command);

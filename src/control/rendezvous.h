/*
 * How a client finds a tracer. The kernel says who traces a process, and that tracer listens on an
 * abstract unix socket named for its own id, which cannot outlive it. Anyone can take such a name,
 * so it proves nothing: only the peer's credentials do.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/socket.h>

/** Opens this process's listening socket, which does not block. */
MUST_USE struct error *rendezvous_listen(int *out);

/** The process that traces `pid`; 0 if there is none, or no such process. */
pid_t rendezvous_tracer(pid_t pid);

/** What the process is called in the tracer's PID namespace, which may not be ours. */
pid_t rendezvous_id_for(pid_t tracer, pid_t pid);

/** Connects to a socket that `tracer` itself listens on. `*out` is -1 if it has none. */
MUST_USE struct error *rendezvous_connect(pid_t tracer, int *out);

/**
 * Waits until no other ptracer of this user is attaching to `pid`, and makes later ones wait until
 * the result is closed. -1 if that cannot be had; the kernel still allows only one tracer.
 */
int rendezvous_claim(pid_t pid);

/** Who is at the other end. On failure, nobody: pid 0 and uid -1. */
struct ucred rendezvous_peer(int fd);

/** Whether the user is ours or root. */
bool rendezvous_trusts(uid_t user);

/** Whether a signal or a debugger has stopped the process. */
bool rendezvous_is_stopped(pid_t pid);

/*
 * Signals to ptracer itself. Attached, it detaches on SIGINT, SIGTERM, SIGHUP and SIGQUIT. With a
 * program of its own it stands for that program: it passes signals on, and stops when that stops.
 */
#pragma once

#include "base/error.h"
#include "session/tracer.h"

#include <signal.h>

struct signals {
    int fd;        /* readable when signals_serve has work */
    pid_t program; /* or 0 */
    bool was_interrupted;

    uint64_t received[NSIG]; /* when, for each that may have to be passed on; else 0 */
    int stop_signal;         /* waiting for the program to stop first */
    uint64_t stop_received;
};

/** Blocks them, and SIGCHLD, for this thread and its future ones. A prompt keeps SIGINT. */
MUST_USE struct error *signals_open(pid_t program, bool has_prompt, struct signals *out);
void signals_close(struct signals *signals);

/** Lets the signals that end a process do so, on the calling thread, or blocks them again. */
void signals_allow_death(bool is_allowed);

/** Acts on what has come. `was_interrupted` is set when the tracer should detach. */
void signals_serve(struct signals *signals, const struct tracer *tracer);

/** When signals_serve is due although no signal comes, or UINT64_MAX. */
uint64_t signals_deadline(const struct signals *signals);

/** With no tracer any more: whether a signal asks ptracer to end, now or earlier. */
bool signals_ask_to_end(struct signals *signals);

/** With no tracer any more: passes signals on until the program has ended. It is not reaped. */
void signals_await_program(struct signals *signals);

/*
 * All that can happen while the prompt waits: keys, the live view, messages from other threads,
 * signals, and the tracer's end. Signals make it global, so there is one prompt at a time.
 */
#pragma once

#include "cli/repl/link.h"

#define AWAIT_FOREVER UINT64_MAX

enum awaited {
    AWAITED_INPUT,     /* standard input is readable */
    AWAITED_LINES,     /* there is something to show */
    AWAITED_INTERRUPT, /* Ctrl-C */
    AWAITED_REDRAW,    /* the terminal has another size, or another program has had it */
    AWAITED_TIMEOUT,
    AWAITED_TRACER_GONE,
};

MUST_USE struct error *await_open(void);
void await_close(void);

/** Waits for the next event. What there is to show is appended to `lines`. */
enum awaited await_event(struct link *link, bool wants_input, uint64_t deadline,
                         struct buffer *lines);

/** While on, messages become AWAITED_LINES. Turning it off prints any that are left. */
void await_hold_messages(bool on);

/** Whether Ctrl-C has been pressed since the last time that this or await_event told of it. */
bool await_take_interrupt(void);

/** Writes the lines to standard error, and empties them. */
void await_show(struct buffer *lines);

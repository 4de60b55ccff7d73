/*
 * All that can happen while the prompt waits: keys, the live view, messages from other threads,
 * signals, and the tracer's end. Signals make it global, so there is one console at a time.
 */
#pragma once

#include "cli/repl/link.h"

#define CONSOLE_FOREVER UINT64_MAX

enum console_event {
    CONSOLE_INPUT,     /* standard input is readable */
    CONSOLE_LINES,     /* there is something to show */
    CONSOLE_INTERRUPT, /* Ctrl-C */
    CONSOLE_REDRAW,    /* the terminal has another size, or another program has had it */
    CONSOLE_TIMEOUT,
    CONSOLE_TRACER_GONE,
};

/** With `owns_tracer` it ignores Ctrl-Z, since a stopped tracer would stop its target. */
MUST_USE struct error *console_open(bool owns_tracer);
void console_close(void);

/** Waits for the next event. What there is to show is appended to `lines`. */
enum console_event console_wait(struct link *link, bool wants_input, uint64_t deadline,
                                struct buffer *lines);

/** While on, messages become CONSOLE_LINES. Turning it off prints any that are left. */
void console_hold_messages(bool on);

/** Whether Ctrl-C has been pressed since the last time that this or console_wait told of it. */
bool console_take_interrupt(void);

/** Writes the lines to standard error, and empties them. */
void console_show(struct buffer *lines);

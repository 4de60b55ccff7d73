/*
 * Standard error behind a queue and a thread, so that a slow terminal or pipe never holds a target.
 * Once a write fails, as to a closed pipe, all text is dropped.
 */
#pragma once

#include "base/bytes.h"

struct console;

/** NULL if there is no thread to be had. The caller must have blocked its signals. */
struct console *console_new(void);

/** What is still queued is lost. */
void console_free(struct console *console);

/** Queues whole lines, and never waits. Text that can be done without asks for room first. */
void console_add(struct console *console, struct bytes lines);

enum console_state {
    CONSOLE_READY,
    CONSOLE_FULL,
    CONSOLE_CLOSED,
};

enum console_state console_state(struct console *console);

/** Waits at most that many nanoseconds for the queue to be written. Returns whether it is. */
bool console_drain(struct console *console, uint64_t patience);

/** Drops the queued lines, but for ptracer's messages. */
void console_skip(struct console *console);

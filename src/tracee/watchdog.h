/*
 * The watchdog is a process that sleeps until the tracer's thread ends, and then takes out every
 * breakpoint that is still in its journal. It shares the tracer's descriptors, and so its access to
 * each target's memory.
 */
#pragma once

#include "arch/arch.h"
#include "tracee/memory.h"

struct watchdog;

MUST_USE struct error *watchdog_start(struct watchdog **out);

/** Ends the process, with nothing written. */
void watchdog_free(struct watchdog *watchdog);

/** Names an entry of the journal. 0 is none, which is what a full journal gives. */
typedef uint32_t journal_entry;

/** Call it before the breakpoint is written. They are taken out in order of `turn`. */
journal_entry watchdog_note(struct watchdog *watchdog, const struct memory *memory,
                            remote_addr address, trap_word original, unsigned turn);

/** Call it before the memory is closed. */
void watchdog_forget(struct watchdog *watchdog, journal_entry entry);

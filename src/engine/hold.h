/*
 * Bringing threads to a stand. In a quiet stop a thread has no signal half delivered, so its
 * registers can be changed freely and it can make system calls for us.
 */
#pragma once

#include "engine/state.h"

/**
 * Gathers the space's threads in quiet stops, each with its `regs`. A thread that hits a site
 * meanwhile is put back on it. Two kinds are left out: a parent that waits in vfork, and, with
 * `may_spare`, one asleep in a wait whose timeout a stop could change, if its process has another
 * thread to hold. Threads can end meanwhile. Not from a listener, nor while a hit is served.
 */
MUST_USE struct error *hold_begin(struct space *space, bool may_spare);

/** Gathers the threads that were spared and have woken since, or are in our code. */
MUST_USE struct error *hold_wakers(struct space *space);

/** Gathers the parents in vfork of one process too. Their children must have been let go. */
MUST_USE struct error *hold_parents(struct space *space, const struct process *process);

/** Lets the held threads run for a moment, and gathers them again. */
MUST_USE struct error *hold_again(struct space *space);

/** Ends a hold, one that has failed too. */
void hold_end(struct space *space);

/**
 * Makes a system call in `process`, or in any process of the space if that is NULL. It uses a held
 * thread, or the one being served, or else stops one for a moment. It never calls the listener.
 * A result below zero becomes an error.
 */
MUST_USE struct error *space_syscall(struct space *space, const struct process *process,
                                     struct injection *injection);

/** The same for an mmap, which after mlockall would count against the program's own limit. */
MUST_USE struct error *space_mmap(struct space *space, const struct process *process,
                                  struct injection *map);

/*
 * A keeper is a thread of the tracer's that owns one beacon. The kernel marks the beacon when that
 * thread ends, however it ends; until then the thread passes each ring of the bell on to the
 * engine.
 */
#pragma once

#include "arch/jump_ring.h"
#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

struct keeper;

/** The beacon is the first page of the file `fd`. A ring of the bell sends `listener` a SIGCHLD. */
MUST_USE struct error *keeper_start(int fd, pthread_t listener, struct keeper **out);

/** Stubs that use its beacon do nothing from now on. */
void keeper_free(struct keeper *keeper);

/** Says whether stubs should ring the bell. */
void keeper_listen(struct keeper *keeper, bool listens);

/** Whether the bell has rung since this was last asked. */
bool keeper_was_rung(struct keeper *keeper);

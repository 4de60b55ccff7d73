/* A thread for the disk's slow work, so that the thread that serves the targets need not wait. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

struct worker;

/** Runs on the worker's thread, and frees its own context. */
typedef struct error *worker_job(void *context);

struct worker *worker_new(void);

/** Runs what is queued first. */
void worker_free(struct worker *worker);

/** Jobs run in order. It waits only if many are queued already. */
void worker_add(struct worker *worker, worker_job *job, void *context);

/** Waits for every queued job. */
void worker_wait(struct worker *worker);

bool worker_is_idle(struct worker *worker);

/** The first failure of a job since the last call, or NULL. A job may call it. */
MUST_USE struct error *worker_take_failure(struct worker *worker);

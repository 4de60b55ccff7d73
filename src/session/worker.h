/* A thread for slow work, so that the thread that serves the targets need not wait. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct worker;

/** Runs on the worker's thread. */
typedef void worker_job(void *context);

/** Stands for a job and all that were added before it. 0 stands for none. */
typedef uint64_t ticket;

/** `bell` is a borrowed eventfd, which it rings after each job. */
struct worker *worker_new(int bell);

/** Runs what is queued first. */
void worker_free(struct worker *worker);

/**
 * Jobs run in order. `weight` is the bytes of memory that the job holds until it has run. This
 * waits only if several are queued already, and hold tens of megabytes.
 */
ticket worker_add(struct worker *worker, worker_job *job, void *context, size_t weight);

/** That of the newest job. */
ticket worker_last(const struct worker *worker);

bool worker_has_done(const struct worker *worker, ticket job);

/** Waits for every queued job, or until `deadline`. */
void worker_wait(struct worker *worker, uint64_t deadline);

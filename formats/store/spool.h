/* The thread that packs, compresses and writes batches, and the bounded queue that leads to it. */
#pragma once

#include "base/error.h"
#include "formats/store/batch.h"
#include "formats/store/layout.h"

struct spool;

/** Batches queue up until spool_connect. The file will have `size` bytes in it by then. */
MUST_USE struct error *spool_start(enum store_form form, size_t size, struct spool **out);

/**
 * Once, from any thread, and before spool_finish, until which `fd` is borrowed. With -1, every
 * batch is dropped.
 */
void spool_connect(struct spool *spool, int fd);

/** Takes a batch and gives an empty one. Waits only while the queue is full. */
struct batch *spool_swap(struct spool *spool, struct batch *full);

/** The first failed write, once. The file then ends with the last whole batch. */
MUST_USE struct error *spool_failure(struct spool *spool);

/** The bytes in the queue. */
size_t spool_backlog(const struct spool *spool);

/** What the file will grow to once the queue, and batches of `unsent` bytes, are in it. */
uint64_t spool_estimate(const struct spool *spool, size_t unsent);

/** Writes what is queued and frees the spool. Returns what spool_failure would. */
MUST_USE struct error *spool_finish(struct spool *spool);

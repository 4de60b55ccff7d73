/* The thread that packs, compresses and writes batches, and the bounded queue that leads to it. */
#pragma once

#include "base/error.h"
#include "formats/store/batch.h"
#include "formats/store/layout.h"

struct spool;

/** `fd` is borrowed until spool_finish, and `size` bytes are in it already. */
MUST_USE struct error *spool_start(int fd, enum store_form form, size_t size, struct spool **out);

/** Takes a batch and gives an empty one. Waits only while the queue is full. */
struct batch *spool_swap(struct spool *spool, struct batch *full);

/** The first failed write, once. The file then ends with the last whole batch. */
MUST_USE struct error *spool_failure(struct spool *spool);

/** What the file will grow to once the queue, and batches of `unsent` bytes, are in it. */
uint64_t spool_estimate(const struct spool *spool, size_t unsent);

/** Writes what is queued and frees the spool. Returns what spool_failure would. */
MUST_USE struct error *spool_finish(struct spool *spool);

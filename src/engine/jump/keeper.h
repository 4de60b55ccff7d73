/*
 * Beacons tell stubs that the engine's thread is alive, and let them wake it.
 *
 * That thread holds each beacon as a robust futex. However it ends, the kernel marks the beacons
 * before it lets any traced thread go. A keeper is a further thread that waits for one's bell.
 */
#pragma once

#include "arch/jump_ring.h"
#include "base/error.h"
#include "base/vec.h"

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct keeper;

/** Zeroed is empty. It must not move, and only the engine's thread may use it. */
struct keepers {
    VEC(struct keeper *) all;
    struct robust_list_head head;
    pthread_t listener; /* a bell sends it a SIGCHLD */
    atomic_bool was_rung;
};

/** The beacon is the first page of the file `fd`. */
MUST_USE struct error *keeper_start(struct keepers *keepers, int fd, struct keeper **out);

/** For one more address space that has the beacon. */
struct keeper *keeper_share(struct keeper *keeper);

/** After the last, stubs that use the beacon do nothing. */
void keeper_release(struct keeper *keeper);

/** Says whether stubs should ring the bell. It stops listening by itself when they do. */
void keeper_listen(struct keeper *keeper, bool listens);

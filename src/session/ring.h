/*
 * The flight recorder: the newest events, in memory. The entries of calls that are still open where
 * the kept events begin are kept too, so every exit has its enter and every depth is true.
 */
#pragma once

#include "model/event.h"
#include "session/targets.h"

struct ring;
struct store;

/** Events taken out of a ring. Their definitions are still borrowed. */
struct tape;

struct ring *ring_new(uint64_t size);
void ring_free(struct ring *ring);

/** A smaller size takes effect as events come. */
void ring_resize(struct ring *ring, uint64_t size);

void ring_add(struct ring *ring, const struct event *event);

/** Keeps the name of a thread that has ended for as long as it keeps its events. */
void ring_add_thread(struct ring *ring, const struct known_thread *thread);

/** A moment in the ring's life, for ring_has_passed. */
uint64_t ring_position(const struct ring *ring);

/** Whether all that was added before `position` has been dropped or taken. */
bool ring_has_passed(const struct ring *ring, uint64_t position);

struct ring_totals {
    uint64_t events, lost;
};

struct ring_totals ring_totals(const struct ring *ring);

/** Empties the ring. On the tape, the calls that are open end as `cut` at `ts`. */
struct tape *ring_take(struct ring *ring, uint64_t ts);

struct ring_totals tape_totals(const struct tape *tape);

/** The bytes of memory that it holds. */
uint64_t tape_size(const struct tape *tape);

/** Writes it to a store that has no events yet, sets the store's start, and frees the tape. */
void tape_play(struct tape *tape, struct store *store);

/*
 * Writes one session. One thread at a time makes calls on a store, and those only append to
 * memory: a thread of the store's own, which blocks every signal, compresses and writes. The caller
 * waits only when that thread is several megabytes behind, and in the three functions that say so.
 * Do not fork between store_new and store_close and go on with the store in the child.
 *
 * Everything passed in is copied, so nothing needs to outlive the call that passes it.
 */
#pragma once

#include "base/error.h"
#include "formats/store/layout.h"
#include "model/event.h"

struct store;

struct store_options {
    const char *base; /* the session is BASE.N, with N above that of every session there */
    enum store_form form;
    uint64_t start_ts;
    const char *command; /* the target's command line; may be NULL */
};

/** It takes events at once, and keeps them until store_place. */
MUST_USE struct error *store_new(const struct store_options *options, struct store **out);

/**
 * Makes the session's directory, and waits for the disk. It must be called once before the store is
 * closed or discarded; another thread may do so while events come. After a failure they are
 * dropped.
 */
MUST_USE struct error *store_place(struct store *store);

/**
 * Waits until what is left is written, marks the session complete unless a write failed, and frees
 * the store. Write the `cut` exits of open calls first. Returns a failure that store_tick has not.
 */
MUST_USE struct error *store_close(struct store *store, uint64_t end_ts);

/** Frees the store and waits until its session is deleted: for a command that fails early. */
void store_discard(struct store *store);

/** After store_place: "BASE.N", borrowed until the store is closed, or NULL if that failed. */
const char *store_path(const struct store *store);

/** Moves the start, at any time: for a session switched on later, or an event older than it. */
void store_set_start(struct store *store, uint64_t start_ts);

/**
 * Events must come in time order for each thread and for each track. A definition is known by its
 * id, and is written before its first event. After a failed write, events are dropped.
 */
void store_write(struct store *store, const struct event *event);

/** Writes the first calls of a series, for as long as that is quick. Returns how many, or 0. */
size_t store_write_series(struct store *store, const struct series *series);

/**
 * Hands on what has waited half a second. Call it at store_deadline; more often does no harm.
 * Returns a failed write, such as a full disk, once: the caller should then close the store.
 */
MUST_USE struct error *store_tick(struct store *store, uint64_t now);

/** Hands on what waits now, for a reader that is about to look. */
void store_flush(struct store *store);

/** When store_tick is next due. Writing does not bring it forward. */
uint64_t store_deadline(const struct store *store);

struct store_totals {
    uint64_t events; /* passed to store_write */
    uint64_t lost;   /* the sum of the counts of lost events */
    uint64_t bytes;  /* on disk, plus an estimate for what is still in memory */
};

/** The bytes of events and notes that wait in memory. */
size_t store_backlog(const struct store *store);

/** Cheap enough to ask after every event. */
struct store_totals store_totals(const struct store *store);

/*
 * Notes: what `info` shows. They may come at any time, and a repeated one replaces the older,
 * unless it is a spec. They travel with the events, so a killed tracer's session has them too.
 */

/** `build_id` may be empty. */
void store_note_module(struct store *store, const char *path, struct bytes build_id);

/** An option in force from the start, as typed: "-A parse@arg1". Later ones are EVENT_SPEC. */
void store_note_spec(struct store *store, const char *text);

/** `reason` says why the engine is not the one that was asked for, or is NULL. */
void store_note_probe(struct store *store, const char *function, const char *module,
                      const char *engine, const char *reason);

/** A function that matched and could not be armed, or whose calls were not all seen. */
void store_note_missed(struct store *store, const char *function, const char *module,
                       const char *reason);

/** Why calls may be missing that no one function accounts for, as when a process is let go. */
void store_note_warning(struct store *store, const char *text);

/** Readers list only the threads that have events, so naming others does no harm. */
void store_note_thread(struct store *store, int32_t pid, int32_t tid, const char *name);

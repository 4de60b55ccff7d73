/*
 * The sessions that this tracer has written under one base. A worker of its own does all that waits
 * for the disk, so one base's disk holds up neither the targets nor another base.
 */
#pragma once

#include "formats/store/writer.h"
#include "session/ring.h"
#include "session/worker.h"

#include <pthread.h>

struct session_row {
    char *path;
    uint64_t events, lost;
};

struct session_rows {
    struct session_row *items;
    size_t len, cap;
};

void session_rows_free(struct session_rows *rows);

struct archive_totals {
    uint64_t sessions, events, lost; /* of all that were ever finished and written */
    uint64_t kept;                   /* the sessions that `keep` has left */
};

/** What has gone wrong on the worker: the first of each kind. The taker frees them. */
struct mishaps {
    struct error *placing, *closing, *deleting;
};

struct archive {
    char *base; /* absolute */
    struct worker *worker;
    enum store_form form;
    uint64_t keep; /* 0 keeps all */

    /* Private. */
    VEC(struct archived *) unfinished;
    ticket placing;
    pthread_mutex_t lock;            /* for the rest, and for what the worker sets in a session */
    VEC(struct archived *) sessions; /* those on disk, the oldest first */
    struct archive_totals totals;
    struct mishaps mishaps;
};

/** The one spelling of a base: absolute, with the links in its directory resolved. It can wait. */
char *base_resolve(const char *base);

/** Takes `base`. `bell` is for worker_new. */
void archive_init(struct archive *archive, char *base, int bell);

/** Waits for the worker. */
void archive_free(struct archive *archive);

/** The next session, which must go to archive_finish or archive_discard. The worker places it. */
MUST_USE struct error *archive_create(struct archive *archive, const char *command_line,
                                      struct store **out);

/** Has the worker write `tape`, unless it is NULL, and close the store. */
void archive_finish(struct archive *archive, struct store *store, struct tape *tape,
                    uint64_t end_ts);

/** Waits for the worker, and deletes the session. */
void archive_discard(struct archive *archive, struct store *store);

/** Has the worker delete the oldest sessions beyond `keep`, which counts an open one. */
void archive_prune(struct archive *archive);

/** Whether some session has no directory yet. */
bool archive_is_placing(const struct archive *archive);

/** Whether the directory of an unfinished session could not be made. */
bool archive_has_refused(struct archive *archive, const struct store *store);

/** That of an unfinished session, or the base while it has none. Borrowed until it is finished. */
const char *archive_path(struct archive *archive, const struct store *store);

/** Appends the newest `most` of the finished sessions that are on disk, the oldest first. */
void archive_list(struct archive *archive, size_t most, struct session_rows *out);

struct archive_totals archive_totals(struct archive *archive);
struct mishaps archive_take_mishaps(struct archive *archive);

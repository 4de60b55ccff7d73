/* The sessions that this tracer has written under one base. */
#pragma once

#include "formats/store/writer.h"
#include "session/ring.h"
#include "session/worker.h"

struct finished_session {
    char *path;
    uint64_t events, lost;
    uint64_t identity; /* of the directory, so that --keep never deletes another in its place */
};

struct archive {
    char *base; /* absolute */
    struct worker *worker;
    enum store_form form;
    uint64_t keep;                         /* 0 keeps all */
    VEC(struct finished_session) finished; /* those not deleted, the oldest first */
    uint64_t session_count, events, lost;  /* of all that were ever finished */
};

/** The one spelling of a base: absolute, with the links in its directory resolved. */
char *base_resolve(const char *base);

void archive_free(struct archive *archive);

/** The next session, which must go to archive_finish or store_discard. */
MUST_USE struct error *archive_create(const struct archive *archive, enum store_form form,
                                      const char *command_line, struct store **out);

/** Has the worker write `tape`, unless it is NULL, and close the store. */
void archive_finish(struct archive *archive, struct store *store, struct tape *tape,
                    uint64_t end_ts);

/** Has the worker delete the oldest sessions beyond `keep`, which counts the one that `is_open`. */
void archive_prune(struct archive *archive, bool is_open);

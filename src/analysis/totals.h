/* Calls summed by function, and perhaps by thread or by a recorded value. */
#pragma once

#include "analysis/reading.h"
#include "calltree/routines.h"
#include "calltree/tally.h"

enum {
    MAX_GROUPS = 20000 /* of threads and values; further ones share a row for each function */
};

struct grouping {
    const struct pattern *only; /* NULL: every function */
    bool by_thread;
    const char *key; /* of the item to group by, or NULL */
};

struct row {
    const struct routine *routine;
    int32_t pid, tid;  /* 0 unless by thread */
    const char *value; /* as text shows it; NULL unless by value */
    const char *json;  /* members that give the value */
    struct tally tally;
    struct spread spread; /* of the calls that returned */
    uint64_t inlined;
    uint64_t throttled_ns, throttled; /* the time at rest, and a guess at the calls in it */
    uint64_t lost;                    /* events, while it was the innermost open call */
    struct row *next;
};

/** Zeroed is empty. */
struct totals {
    VEC(struct row *) rows;
    uint64_t ungrouped; /* calls past MAX_GROUPS */
    struct routines routines;
    struct map by_group;
    struct arena arena;
};

/** Refuses a pattern that matches nothing, and an item that was not recorded. */
MUST_USE struct error *totals_check(const struct reading *reading, const struct grouping *grouping);

/** The totals borrow from the reading. */
void totals_gather(struct totals *totals, struct reading *reading, const struct grouping *grouping,
                   struct output *output);

/** The row for the same function, thread and value as one from other totals; or NULL. */
struct row *totals_find(const struct totals *totals, const struct row *like);
void totals_free(struct totals *totals);

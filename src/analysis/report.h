/* `ptracer report`: where the time went. */
#pragma once

#include "analysis/totals.h"
#include "formats/table.h"

enum sort_key {
    SORT_TOTAL,
    SORT_SELF,
    SORT_CALLS,
    SORT_MEAN,
    SORT_MIN,
    SORT_MAX,
    SORT_P50,
    SORT_P90,
    SORT_P99,
    SORT_NAME,
    SORT_KEYS,
};

struct report_options {
    enum table_format format;
    struct grouping grouping;
    enum sort_key keys[SORT_KEYS]; /* the greatest first, but names from A; total by default */
    size_t key_count;
    uint64_t limit; /* of rows; 0 for none */
    bool histogram;
};

/** Parses "self,calls" into the options. */
MUST_USE struct error *report_parse_keys(const char *text, struct report_options *options);

void report_write(struct reading *reading, const struct report_options *options,
                  struct output *output);

/** What changed. The sort keys go by the size of the change. */
void report_write_diff(struct reading *before, struct reading *after,
                       const struct report_options *options, struct output *output);

/** The `limit` longest calls, with their values and callers. */
void report_write_slowest(struct reading *reading, const struct report_options *options,
                          struct output *output);

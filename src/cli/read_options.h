/* The command lines of the readers. Their filters are parsed by the table that recording uses. */
#pragma once

#include "analysis/report.h"
#include "formats/text/view.h"

enum reader {
    READER_REPLAY = 1 << 0,
    READER_REPORT = 1 << 1,
    READER_GRAPH = 1 << 2,
    READER_INFO = 1 << 3,
    READER_EXPORT = 1 << 4,
};

enum colour_choice {
    COLOUR_AUTO,
    COLOUR_ALWAYS,
    COLOUR_NEVER,
};

/** Its texts are borrowed from the command line. */
struct read_options {
    enum reader reader;
    struct words sessions; /* never empty */
    struct query query;
    const char *output;
    bool help, no_pager, by_thread;

    struct view_options view;
    enum colour_choice colour;

    struct report_options report;
    char *grouping_key; /* owned; the report borrows it */
    const char *diff;
    uint64_t slowest;
    struct rules subject; /* the pattern of --function or --callers, if one was given */

    bool json, list;
    const struct exporter *exporter;

    struct command *filters; /* the query borrows it */
};

/** Free the options either way. */
MUST_USE struct error *read_options_parse(enum reader reader, int argc, char **argv,
                                          struct read_options *out);
void read_options_free(struct read_options *options);

void read_options_print_help(enum reader reader, struct buffer *out);

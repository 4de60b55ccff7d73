/* The readers' options, with their help. */
#pragma once

#include "cli/read_options.h"

/* An option with a letter has that as its code. */
enum read_code {
    READ_ALL = 256,
    READ_PID,
    READ_TID,
    READ_NO_PAGER,
    READ_BY_THREAD,
    READ_FOLLOW,
    READ_SRCLINE,
    READ_NO_ARGS,
    READ_COLOR,
    READ_FORMAT,
    READ_BY,
    READ_FUNCTION,
    READ_HISTOGRAM,
    READ_SLOWEST,
    READ_DIFF,
    READ_CALLERS,
    READ_JSON,
    READ_LIST,
    READ_MATCH,
    READ_START_PAUSED,
    READ_OPT_FILE,
};

/** An entry with no name is a heading for those that follow. */
struct read_entry {
    int code;
    const char *name;
    const char *value; /* what the help calls it; NULL for a flag */
    const char *help;
    unsigned readers;
    bool is_filter; /* it is passed on to command_parse */
};

/** Up to an entry with no help. */
extern const struct read_entry read_table[];

const char *reader_name(enum reader reader);

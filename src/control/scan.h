/* The syntax of a command line: which words are options, and which are their values. */
#pragma once

#include "control/table.h"

/** An option as it was given, with its value not yet looked at. */
struct mention {
    const struct option_entry *option;
    char *value;
    char *origin; /* "FILE:LINE" if it came from a file of options; else NULL */
    bool by_letter;
};

struct mentions {
    struct mention *items;
    size_t len, cap;
};

/**
 * Appends the options in `argv`, with each file of options read in its place. `*rest` is the first
 * word that is no option, or the NULL at the end. The caller frees `out` either way.
 */
MUST_USE struct error *mentions_scan(enum command_source source, char *const argv[],
                                     struct mentions *out, char *const **rest);
void mentions_free(struct mentions *mentions);

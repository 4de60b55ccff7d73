/* Every option: its names, its help, and what it does to a command. */
#pragma once

#include "control/options.h"

enum option_trait {
    TRAIT_SPEC = 1 << 0,    /* it changes what is recorded */
    TRAIT_PATH = 1 << 1,    /* its value is relative to the directory of whoever typed it */
    TRAIT_MATCH = 1 << 2,   /* it applies to every pattern, wherever it stands */
    TRAIT_INCLUDE = 1 << 3, /* its value names a file of options */
    TRAIT_COMMON = 1 << 4,  /* --help describes it, and only names the others */
};

struct option_entry;

/** One use of an option, on its way into a command. */
struct setting {
    const struct option_entry *option;
    const char *value; /* NULL for an option that takes none */
    struct command *command;
    enum match_style *style;
};

/** An entry with no name is a heading for those that follow. */
struct option_entry {
    char letter; /* or 0 */
    const char *name;
    const char *value; /* what the help calls it: "a|b" lists the choices; NULL for a flag */
    const char *help;
    unsigned sources; /* of enum command_source */
    unsigned traits;
    struct error *(*apply)(const struct setting *setting); /* NULL for TRAIT_INCLUDE */
    size_t field;                                          /* its offset in struct command */
    uint64_t most;                                         /* of a number; 0 for no limit */
};

/** Up to an entry with no help. */
const struct option_entry *option_table(void);

/** Visits each option, and no heading. */
#define option_foreach(option)                                                           \
    for (const struct option_entry *option = option_table(); (option)->help; (option)++) \
        if ((option)->name)

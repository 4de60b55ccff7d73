/* The prompt's commands. Most are another spelling of an option, and are sent as that. */
#pragma once

#include "cli/repl/link.h"

struct repl {
    struct link link;
    bool is_done;
    bool has_detached;
};

/** What follows a verb, for completion and for the check that it is there. */
enum object {
    OBJECT_NONE,
    OBJECT_VALUE, /* that of its option, which it must have */
    OBJECT_VERB,  /* the rest are optional */
    OBJECT_FUNCTION,
    OBJECT_SESSION,
    OBJECT_BASE,
    OBJECT_SWITCH,
    OBJECT_TIME,
};

struct verb {
    const char *name;
    enum object object;
    const char *usage; /* of its object */
    const char *summary;
    const char *details;
    const char *option; /* the one that it sends, with any object after it */
    int (*run)(struct repl *repl, const struct verb *verb, const char *object);
    int (*main)(int argc, char **argv); /* the subcommand that it stands for */
};

/** Up to one with no name. */
const struct verb *verb_table(void);

/** The verb of that name, or else the only one that starts so; or NULL. */
const struct verb *verb_find(const char *name);

/** Carries out one line and says its errors. Gives the status that ptracer would for it. */
int verb_execute(struct repl *repl, const char *line);

/** Sends options, which end with NULL. Gives the status. */
int verb_send(struct repl *repl, char *const options[]);

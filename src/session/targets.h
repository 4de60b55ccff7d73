/* What is known of the traced processes, whether or not anything is being recorded. */
#pragma once

#include "base/map.h"
#include "engine/engine.h"
#include "session/pids.h"

struct known_image {
    struct image *image;
    enum image_role role;
    const char *alias; /* the name that a program was started by, through a link; or NULL */
    bool was_hinted;   /* the user has been told that it lacks debug information */
};

struct known_thread {
    pid_t pid, tid;
    char name[32];
};

enum {
    MAX_WARNINGS = 100
};

struct targets {
    struct engine *engine;
    bool has_jumps;   /* --engine=jump */
    pid_list pids;    /* those that the user named, or the launched one */
    char *title;      /* for messages: the program's name, or the pids */
    char *started_as; /* the first program's base name, as it was typed */
    char *command_line;
    VEC(struct known_image) images;   /* in the order found; it only grows */
    VEC(struct image *) search_order; /* the same, the newest executable first */
    struct map threads;               /* live ones that have had a hit, by tid */
    VEC(char *) warnings;             /* the engine's, each once; the newest, if there were many */
};

/** The engine is the caller's to free. */
void targets_free(struct targets *targets);

void targets_add_image(struct targets *targets, struct image *image, enum image_role role);

/** It must have been added. */
struct known_image *targets_find_image(const struct targets *targets, const struct image *image);

/** Returns false if it is there already. */
bool targets_add_warning(struct targets *targets, const char *text);

void targets_name_thread(struct targets *targets, pid_t pid, pid_t tid, const char *name);

/** Sets the names above, from the program's arguments unless they are NULL. */
void targets_describe(struct targets *targets, char *const program[]);

/* All that one base has been told to record, and which functions that comes to. */
#pragma once

#include "filter/filter.h"
#include "model/command.h"
#include "session/choice.h"

enum {
    SPEC_MAX_RULES = 65536
};

/** What goes into every function's plan and definition. */
struct spec_style {
    bool auto_args;
    enum name_style names;
    size_t string_size;
    struct image *types;
};

/** Zeroed is empty. The lists only grow, so a change is undone by cutting them back. */
struct spec_set {
    VEC(struct choice *) choices;
    VEC(struct source_filter) locations;
    VEC(struct image *) type_files;
    struct words history; /* each change, as typed */

    struct spec_scalars {
        struct spec_style style;
        struct filter_settings filter;
        uint64_t least_size;
        bool no_libcall;
        bool has_default;
    } scalars;
};

/** A state to go back to. */
struct spec_mark {
    size_t choices, locations, type_files, history;
    struct spec_scalars scalars;
};

struct spec_mark spec_set_mark(const struct spec_set *spec);
void spec_set_rewind(struct spec_set *spec, const struct spec_mark *mark);
void spec_set_free(struct spec_set *spec);

/** Fills an empty set. It borrows the other's files of types. */
void spec_set_copy(struct spec_set *spec, const struct spec_set *from);

/**
 * Adds what the command says. With `wants_default`, a set that selects nothing then selects the
 * executable's functions and library calls. After an error, rewind it.
 */
MUST_USE struct error *spec_set_add(struct spec_set *spec, const struct command *command,
                                    bool wants_default);

/** Brings every choice up to date with the images. Returns whether any found more. */
bool spec_set_search(struct spec_set *spec, const struct targets *targets);

/** Whether the choice has a match that takes effect; if `engine` is given, in a loaded image. */
bool spec_set_has_match(const struct spec_set *spec, const struct choice *choice,
                        const struct engine *engine);

/** Whether it has matched nothing yet, and no -U of the same name has withdrawn it. */
bool spec_set_is_pending(const struct spec_set *spec, const struct choice *choice);

/**
 * The actions of filters whose functions are not loaded yet: until then, nothing is inside them.
 */
unsigned spec_set_awaited_actions(const struct spec_set *spec);

/** One function to probe. */
struct pick {
    const struct function *function;
    uint64_t key;
    bool is_selected;               /* or else it is probed only for a filter's sake */
    bool is_named;                  /* by an exact name */
    VEC(const struct rule *) rules; /* those that apply, in order, but for -P and -U */
};

struct picks {
    struct pick *items;
    size_t len, cap;
};

void spec_set_pick(const struct spec_set *spec, const struct targets *targets, struct picks *out);
void picks_free(struct picks *picks);

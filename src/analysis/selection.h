/* The filters of a recording, applied to definitions that come from a session. */
#pragma once

#include "filter/filter.h"
#include "formats/store/source.h"
#include "model/command.h"

/** A pattern, looked up among the functions of some sessions. */
struct matcher {
    const struct pattern *pattern; /* NULL fits every function */
    bool is_exact;                 /* some function has that very name, so it is no wildcard */
};

/**
 * Fails, with a near match, if no function that was recorded or probed fits. `out` is set anyway.
 */
MUST_USE struct error *matcher_bind(const struct pattern *pattern, struct source *const *sources,
                                    size_t count, struct matcher *out);
bool matcher_fits(const struct matcher *matcher, const char *function, const char *module);

struct selection {
    const struct command *command;
    struct filter_settings settings;
    bool is_active; /* it may drop something */
    bool needs_values;
    bool names_functions;          /* by -P, so that the others are hidden */
    VEC(struct matcher) matchers;  /* one for each rule */
    VEC(struct policy *) policies; /* by definition */
};

/**
 * Refuses what cannot apply to any session and, unless `is_lenient`, a pattern or a condition that
 * fits no function of these. The command is borrowed. Free the selection either way.
 */
MUST_USE struct error *selection_bind(struct selection *selection, const struct command *command,
                                      struct source *const *sources, size_t count, bool is_lenient);

const struct policy *selection_policy(struct selection *selection,
                                      const struct definition *definition);
void selection_free(struct selection *selection);

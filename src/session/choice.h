/* A rule, and the functions that its pattern has matched so far. */
#pragma once

#include "debuginfo/functions.h"
#include "model/command.h"
#include "session/targets.h"

struct match {
    const struct function *function;
    uint64_t key; /* equal for the aliases of one body of code */
    bool is_exact;

    /*
     * A library call that a pattern with no module fits. The rule does not select it, but if
     * something else does, the call is seen there and not in the library, so the rule must apply.
     */
    bool is_incidental;

    /* A `.part` whose calls are all seen at its function or at an inlined head of that. */
    bool is_superseded;
};

struct choice {
    struct rule *rule;
    bool is_default; /* stands for "the executable's functions", or "its library calls" */
    bool has_exact;  /* so the wildcard no longer applies */
    bool was_checked;
    size_t images_seen;
    VEC(struct match) matches;
    struct error *refusal; /* why an address names no function */
};

/** pattern_covers, for an image under each of its names. */
bool pattern_reaches(const struct pattern *pattern, const struct known_image *known,
                     bool as_wildcard);

/** What --demangle comes to; `otherwise` if it was not given. */
enum name_style name_style_of(enum demangle_choice demangle, enum name_style otherwise);

/** Whether -Z and -L leave the function in. */
bool function_is_allowed(const struct function *function, uint64_t least_size,
                         const struct source_filter *locations, size_t location_count);

/** Takes a share of the rule. */
struct choice *choice_new(struct rule *rule);

/** What is traced when nothing is selected: all of the executable, less its start-up code. */
struct choice *choice_new_default(bool library_calls);

void choice_free(struct choice *choice);

/** Looks in the images that it has not seen. Returns whether that found anything. */
bool choice_search(struct choice *choice, const struct targets *targets, enum name_style style);

/** Whether it names a module that no process has loaded. */
bool choice_awaits_module(const struct choice *choice, const struct targets *targets);

/** The usage error for a choice that matches nothing, with what the user may have meant. */
MUST_USE struct error *choice_explain(const struct choice *choice, const struct targets *targets);

/** Whether all that it matches are inlined copies, which have no return and no callees. */
bool choice_is_only_inlined(const struct choice *choice);

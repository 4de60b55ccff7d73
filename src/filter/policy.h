/* What the filters and triggers say about one definition. */
#pragma once

#include "filter/guard.h"

/** A trigger or a filter. With no action, it keeps the calls for which its guard holds. */
struct clause {
    const struct rule *rule;
    struct guard *guard; /* NULL: always */
};

/** Zeroed says nothing. It must not change once an event has been pushed with it. */
struct policy {
    VEC(struct clause) clauses;
    unsigned actions; /* of all the clauses, whatever their guards say */
    bool hidden;      /* the caller's to set: probed for a filter's sake, and not to be recorded */
};

/**
 * Applies a rule whose pattern matches the definition's function; call it for each, in order. It
 * ignores -P, -U, -A and -R. The rule and the definition are borrowed for the policy's life.
 */
MUST_USE struct error *policy_add(struct policy *policy, const struct rule *rule,
                                  const struct definition *definition);

/** For a rule whose condition policy_add has refused: what cannot apply does not hold. */
void policy_add_lenient(struct policy *policy, const struct rule *rule,
                        const struct definition *definition);
void policy_free(struct policy *policy);

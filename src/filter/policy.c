#include "filter/policy.h"

/* -T f@clear drops every clause; that of a filter drops only its own kind. */
static void policy_clear(struct policy *policy, enum rule_kind kind)
{
    policy->actions = 0;
    for (size_t i = policy->clauses.len; i-- > 0;) {
        struct clause *clause = &policy->clauses.items[i];
        if (kind != RULE_TRIGGER && clause->rule->kind != kind) {
            policy->actions |= clause->rule->actions;
            continue;
        }
        guard_free(clause->guard);
        vec_remove(&policy->clauses, i);
    }
}

struct error *policy_add(struct policy *policy, const struct rule *rule,
                         const struct definition *definition)
{
    struct clause clause = {.rule = rule};
    if (rule->condition)
        TRY(guard_new(rule->condition, definition, &clause.guard));
    if (rule->clears)
        policy_clear(policy, rule->kind);
    if (rule->actions || rule->condition)
        vec_push(&policy->clauses, clause);
    policy->actions |= rule->actions;
    return NULL;
}

void policy_free(struct policy *policy)
{
    policy_clear(policy, RULE_TRIGGER);
    vec_free(&policy->clauses);
}

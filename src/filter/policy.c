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

static void clause_add(struct policy *policy, const struct rule *rule, struct guard *guard)
{
    if (rule->clears)
        policy_clear(policy, rule->kind);
    if (rule->actions || rule->condition)
        vec_push(&policy->clauses, (struct clause){rule, guard});
    policy->actions |= rule->actions;
}

struct error *policy_add(struct policy *policy, const struct rule *rule,
                         const struct definition *definition)
{
    struct guard *guard = NULL;
    if (rule->condition)
        TRY(guard_new(rule->condition, definition, &guard));
    clause_add(policy, rule, guard);
    return NULL;
}

void policy_add_lenient(struct policy *policy, const struct rule *rule,
                        const struct definition *definition)
{
    clause_add(policy, rule, guard_new_lenient(rule->condition, definition));
}

void policy_free(struct policy *policy)
{
    policy_clear(policy, RULE_TRIGGER);
    vec_free(&policy->clauses);
}

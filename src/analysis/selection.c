#include "analysis/selection.h"

#include "base/near.h"
#include "spec/pattern.h"

struct lookup {
    const struct pattern *pattern;
    bool is_exact, fits;
    struct nearest nearest;
};

/* A session does not say which module is the executable, so a wildcard looks in all of them. */
static bool covers(const struct pattern *pattern, const char *module)
{
    return pattern_covers(pattern, module, true, false);
}

static void offer(struct lookup *lookup, const char *function, const char *module)
{
    if (!covers(lookup->pattern, module))
        return;
    lookup->is_exact |= !strcmp(function, lookup->pattern->name);
    if (lookup->is_exact || lookup->fits)
        return;
    lookup->fits = pattern_fits(lookup->pattern, function);
    nearest_offer(&lookup->nearest, function);
}

struct error *matcher_bind(const struct pattern *pattern, struct source *const *sources,
                           size_t count, struct matcher *out)
{
    *out = (struct matcher){0};
    if (!pattern)
        return NULL;
    struct lookup lookup = {pattern, .nearest.word = pattern->name};
    vec_foreach(definition, &sources[0]->catalog->definitions)
        offer(&lookup, (*definition)->function, (*definition)->module);
    for (size_t i = 0; i < count; i++)
        vec_foreach(probe, &sources[i]->notes.of[NOTE_PROBE])
            offer(&lookup, (*probe)->name, (*probe)->module ?: "");
    *out = (struct matcher){pattern, lookup.is_exact};
    if (lookup.is_exact || lookup.fits)
        return NULL;
    AUTO_FREE char *hint = lookup.nearest.best
                               ? xasprintf("did you mean '%s'?", lookup.nearest.best)
                               : xstrdup("'ptracer report' lists those that were recorded");
    return error_usage("no function '%s%s%s' in %s; %s", pattern->name, pattern->module ? "@" : "",
                       pattern->module ?: "", count == 1 ? sources[0]->path : "these sessions",
                       hint);
}

bool matcher_fits(const struct matcher *matcher, const char *function, const char *module)
{
    if (!matcher->pattern)
        return true;
    return covers(matcher->pattern, module) &&
           (!strcmp(function, matcher->pattern->name) ||
            (!matcher->is_exact && pattern_fits(matcher->pattern, function)));
}

/** A condition must suit some definition. It cannot suit those from before its items were added. */
static struct error *check_condition(const struct rule *rule, const struct matcher *matcher,
                                     const struct catalog *catalog)
{
    struct error *err = NULL;
    vec_foreach(each, &catalog->definitions) {
        if (!matcher_fits(matcher, (*each)->function, (*each)->module))
            continue;
        AUTO(guard) struct guard *guard = NULL;
        error_free(err);
        err = guard_new(rule->condition, *each, &guard);
        if (!err)
            break;
    }
    return err;
}

static struct error *check_rule(const struct rule *rule)
{
    if (rule->pattern.scope == SCOPE_PLT)
        return error_usage("-%c %s: a session does not say which calls went through the PLT; "
                           "name the library instead, as in '.*@libc'",
                           rule->kind, rule->text);
    if (rule->actions & (ACTION_SESSION_START | ACTION_SESSION_STOP | ACTION_SNAPSHOT))
        return error_usage("-%c %s: session_start, session_stop and snapshot work only while "
                           "recording",
                           rule->kind, rule->text);
    return NULL;
}

static bool rule_names(const struct rule *rule)
{
    return rule->kind != RULE_TRIGGER && rule_selects(rule);
}

struct error *selection_bind(struct selection *selection, const struct command *command,
                             struct source *const *sources, size_t count, bool is_lenient)
{
    *selection = (struct selection){
        command, .settings = {(uint32_t)command->depth.value, command->least_duration.value, 0}};
    selection->is_active = command->rules.len || command->locations.len || command->depth.value ||
                           command->least_duration.value || command->least_size.value ||
                           command->start_paused;
    vec_foreach(each, &command->rules) {
        const struct rule *rule = *each;
        struct matcher matcher;
        TRY(check_rule(rule));
        struct error *err = matcher_bind(&rule->pattern, sources, count, &matcher);
        if (!err && rule->condition)
            err = check_condition(rule, &matcher, sources[0]->catalog);
        if (err && !is_lenient)
            return err;
        error_free(err);
        vec_push(&selection->matchers, matcher);
        selection->settings.actions |= rule->actions;
        selection->needs_values |= rule->condition != NULL;
        selection->names_functions |= rule_names(rule);
    }
    return NULL;
}

static struct policy *policy_new(const struct selection *selection,
                                 const struct definition *definition)
{
    const struct command *command = selection->command;
    struct policy *policy = NEW(struct policy);
    bool is_named = !selection->names_functions, is_judged = true;
    for (size_t i = 0; i < command->rules.len; i++) {
        const struct rule *rule = command->rules.items[i];
        if (!matcher_fits(&selection->matchers.items[i], definition->function, definition->module))
            continue;
        if (rule->kind == RULE_UNTRACE || rule_names(rule))
            is_named = rule->kind != RULE_UNTRACE;
        /* A call that lacks the values of a condition does not match it. */
        AUTO(error) struct error *err = policy_add(policy, rule, definition);
        is_judged &= !err || rule->actions;
    }
    policy->hidden =
        !is_named || !is_judged ||
        !sources_allow(command->locations.items, command->locations.len, definition->file) ||
        (definition->size && definition->size < command->least_size.value);
    return policy;
}

const struct policy *selection_policy(struct selection *selection,
                                      const struct definition *definition)
{
    while (selection->policies.len <= definition->id)
        vec_push(&selection->policies, NULL);
    struct policy **policy = &selection->policies.items[definition->id];
    return *policy = *policy ?: policy_new(selection, definition);
}

void selection_free(struct selection *selection)
{
    vec_foreach(policy, &selection->policies) {
        if (*policy)
            policy_free(*policy);
        free(*policy);
    }
    vec_free(&selection->policies);
    vec_free(&selection->matchers);
}

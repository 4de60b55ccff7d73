#include "session/watch.h"

#include "capture/compile.h"

/* What the rules of one kind have asked for, since the last `clear`. */
struct wishes {
    VEC(const struct item *) items;
    size_t hidden;
    bool is_asked, is_bare;
};

static void wishes_free(struct wishes *wishes)
{
    vec_free(&wishes->items);
}

static void wishes_gather(const struct pick *pick, enum rule_kind kind, struct wishes *out)
{
    vec_foreach(each, &pick->rules) {
        const struct rule *rule = *each;
        if (rule->kind != kind || !pick->is_selected)
            continue;
        if (rule->clears)
            out->items.len = out->is_asked = out->is_bare = 0;
        vec_foreach(item, &rule->items)
            vec_push(&out->items, *item);
        out->is_asked |= rule_selects(rule);
        out->is_bare |= rule->is_bare;
    }
}

/* The index of the first rule whose triggers and filters are still in force. */
static size_t first_clause(const struct pick *pick)
{
    for (size_t i = pick->rules.len; i-- > 0;)
        if (pick->rules.items[i]->kind == RULE_TRIGGER && pick->rules.items[i]->clears)
            return i;
    return 0;
}

/* -U takes a function's triggers away with it, and leaves its filters. */
static bool is_clause(const struct pick *pick, const struct rule *rule)
{
    if (rule->kind == RULE_ARGUMENTS || rule->kind == RULE_RETVAL)
        return false;
    return pick->is_selected || rule->kind != RULE_TRIGGER;
}

/* Adds what conditions read. Returns whether any trigger wants a backtrace. */
static bool wishes_add_clauses(const struct pick *pick, struct wishes *entry, struct wishes *exit)
{
    unsigned actions = 0;
    for (size_t i = first_clause(pick); i < pick->rules.len; i++) {
        const struct rule *rule = pick->rules.items[i];
        if (!is_clause(pick, rule))
            continue;
        actions |= rule->actions;
        if (!rule->condition)
            continue;
        vec_foreach(read, &rule->condition->items) {
            struct wishes *wishes = read->at_exit ? exit : entry;
            vec_push(&wishes->items, read->item);
            wishes->hidden++;
        }
    }
    return actions & ACTION_BACKTRACE;
}

static struct error *watch_compile(struct watch *watch, const struct targets *targets, bool lenient)
{
    const struct pick *pick = &watch->pick;
    SCOPED(wishes) struct wishes entry = {0};
    SCOPED(wishes) struct wishes exit = {0};
    wishes_gather(pick, RULE_ARGUMENTS, &entry);
    wishes_gather(pick, RULE_RETVAL, &exit);
    bool backtrace = wishes_add_clauses(pick, &entry, &exit);
    bool is_automatic = watch->style.auto_args && pick->is_selected;
    if (!entry.is_asked && !exit.is_asked && !entry.hidden && !exit.hidden && !backtrace &&
        !is_automatic)
        return NULL;

    struct plan_request request = {
        .function = pick->function,
        .entry = {entry.items.items, entry.items.len},
        .exit = {exit.items.items, exit.items.len},
        .entry_hidden = entry.hidden,
        .exit_hidden = exit.hidden,
        .all_arguments = entry.is_bare || is_automatic,
        .return_value = exit.is_asked,
        .known_result = is_automatic,
        .backtrace = backtrace,
        .lenient = lenient,
        .string_size = watch->style.string_size,
        .types = watch->style.types,
        .others = targets->search_order.items,
        .other_count = targets->search_order.len,
    };
    return plan_compile(&request, &watch->plan);
}

static void watch_define(struct watch *watch, const struct targets *targets)
{
    static uint32_t next_id;
    const struct function *function = watch->pick.function;
    struct source_position position = {0};
    if (function->kind != FUNCTION_IMPORT)
        position = function_position(function);
    watch->definition = (struct definition){
        .id = next_id++,
        .function = function_name(function, watch->style.names),
        .module = image_name(function->image),
        .engine = targets->has_jumps ? "jump" : "trap",
        .file = position.file,
        .line = position.line,
        .size = function->size,
    };
}

static void watch_set_fields(struct watch *watch)
{
    watch->judged = watch->definition;
    const struct plan *plan = watch->plan;
    if (!plan)
        return;
    watch->judged.entry = plan->entry.fields;
    watch->judged.exit = plan->exit.fields;
    watch->definition.entry = (struct fields){plan->entry.fields.items, plan->entry.shown};
    watch->definition.exit = (struct fields){plan->exit.fields.items, plan->exit.shown};
    watch->has_hidden_fields =
        plan->entry.shown < plan->entry.fields.len || plan->exit.shown < plan->exit.fields.len;
}

static struct error *watch_build(struct watch *watch, const struct targets *targets, bool lenient)
{
    const struct pick *pick = &watch->pick;
    watch_define(watch, targets);
    TRY(watch_compile(watch, targets, lenient));
    watch_set_fields(watch);
    watch->policy.hidden = !pick->is_selected;
    bool is_whole = true;
    for (size_t i = first_clause(pick); i < pick->rules.len; i++) {
        const struct rule *rule = pick->rules.items[i];
        if (!is_clause(pick, rule))
            continue;
        AUTO(error) struct error *err = policy_add(&watch->policy, rule, &watch->judged);
        if (err && !lenient)
            return TAKE(err);
        if (err)
            policy_add_lenient(&watch->policy, rule, &watch->judged);
        is_whole &= !err;
    }
    /* With no action, a call that a condition turns away has no effect on anything. */
    vec_foreach(clause, &watch->policy.clauses)
        if (is_whole && !watch->policy.actions && clause->guard)
            vec_push(&watch->conditions, clause->rule->condition);
    return NULL;
}

struct watch *watch_new(struct pick *pick, const struct spec_style *style,
                        const struct targets *targets)
{
    struct watch *watch = NEW(struct watch);
    watch->pick = *pick;
    watch->style = *style;
    memset(&pick->rules, 0, sizeof pick->rules);
    AUTO(error) struct error *err = watch_build(watch, targets, true);
    if (err) {
        watch->is_unusable = true;
        watch->missed = xstrdup(err->message);
    }
    return watch;
}

void watch_free(struct watch *watch)
{
    policy_free(&watch->policy);
    if (watch->plan)
        plan_free(watch->plan);
    vec_free(&watch->pick.rules);
    vec_free(&watch->conditions);
    free(watch->fallback);
    free(watch->missed);
    free(watch);
}

bool watch_is_current(const struct watch *watch, const struct pick *pick,
                      const struct spec_style *style)
{
    const struct pick *old = &watch->pick;
    if (old->function != pick->function || old->is_selected != pick->is_selected ||
        old->rules.len != pick->rules.len)
        return false;
    for (size_t i = 0; i < pick->rules.len; i++)
        if (old->rules.items[i] != pick->rules.items[i])
            return false;
    return watch->style.auto_args == style->auto_args && watch->style.names == style->names &&
           watch->style.string_size == style->string_size && watch->style.types == style->types;
}

static struct error *rule_try(const struct rule *rule, const struct function *function,
                              const struct spec_style *style, const struct targets *targets)
{
    struct watch *watch = NEW(struct watch);
    watch->pick = (struct pick){.function = function, .is_selected = true};
    watch->style = *style;
    vec_push(&watch->pick.rules, rule);
    struct error *err = watch_build(watch, targets, false);
    watch_free(watch);
    return err;
}

struct error *choice_check(const struct choice *choice, const struct spec_style *style,
                           const struct targets *targets)
{
    if (!choice->rule->items.len && !choice->rule->condition)
        return NULL;
    /* A library call may lack the prototype that its function has, so it is heard last. */
    AUTO(error) struct error *first = NULL;
    for (int incidental = 0; incidental < 2 && !first; incidental++) {
        vec_foreach(match, &choice->matches) {
            if (match->is_incidental != incidental)
                continue;
            struct error *err = rule_try(choice->rule, match->function, style, targets);
            if (!err)
                return NULL;
            first = error_first(first, err);
        }
    }
    return TAKE(first);
}

struct bytes watch_shown_values(const struct event *event)
{
    struct fields fields = event_fields(event);
    struct cursor cursor = cursor_over(event->values);
    for (size_t i = 0; i < fields.len; i++)
        value_skip(&cursor, fields.items[i].type);
    return bytes_of(event->values.data, event->values.len - cursor.rest.len);
}

void watch_arm(struct watch *watch, struct engine *engine, unsigned channel)
{
    static const enum probe_kind kinds[] = {
        [FUNCTION_PLAIN] = PROBE_FUNCTION,
        [FUNCTION_IFUNC] = PROBE_IFUNC,
        [FUNCTION_IMPORT] = PROBE_IMPORT,
        [FUNCTION_INLINED] = PROBE_POINT,
    };
    if (watch->probe || watch->is_unusable)
        return;
    const struct function *function = watch->pick.function;
    struct probe_request request = {
        .kind = watch->recording ? kinds[function->kind] : PROBE_POINT,
        .image = function->image,
        .address = function->address,
        .size = function->size,
        .symbol = function->symbol,
        .channel = channel,
        .identity = function->identity,
        .is_part = function->is_part,
        .needs_stop = watch->policy.actions & ACTIONS_CONTROL,
        .never_rests =
            !watch->recording || watch->policy.actions & ~(ACTION_BACKTRACE | ACTION_HIDE),
        .conditions = watch->conditions.items,
        .condition_count = watch->conditions.len,
        .plan = watch->plan,
        .owner = watch,
    };
    watch->engine_holds++;
    watch->probe = engine_add_probe(engine, &request);
}

void watch_disarm(struct watch *watch, struct engine *engine)
{
    if (!watch->probe)
        return;
    watch->was_armed |= probe_was_armed(watch->probe);
    engine_remove_probe(engine, TAKE(watch->probe));
}

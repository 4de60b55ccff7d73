#include "session/spec_set.h"

#include "spec/pattern.h"

#include <fcntl.h>

/* The actions for which a function needs a probe even if it is not recorded. */
enum {
    ACTIONS_ON_OTHERS = ACTION_FILTER | ACTION_NOTRACE | ACTION_CALLER
};

struct spec_mark spec_set_mark(const struct spec_set *spec)
{
    return (struct spec_mark){spec->choices.len, spec->locations.len, spec->type_files.len,
                              spec->history.len, spec->scalars};
}

/* The default choices go first, so that every rule of the user's overrides them. */
enum {
    DEFAULT_CHOICES = 2
};

void spec_set_rewind(struct spec_set *spec, const struct spec_mark *mark)
{
    if (spec->scalars.has_default && !mark->scalars.has_default) {
        for (int i = 0; i < DEFAULT_CHOICES; i++) {
            choice_free(spec->choices.items[0]);
            vec_remove(&spec->choices, 0);
        }
    }
    while (spec->choices.len > mark->choices)
        choice_free(vec_pop(&spec->choices));
    while (spec->locations.len > mark->locations)
        free(vec_pop(&spec->locations).file);
    while (spec->type_files.len > mark->type_files)
        image_free(vec_pop(&spec->type_files));
    while (spec->history.len > mark->history)
        free(vec_pop(&spec->history));
    spec->scalars = mark->scalars;
}

void spec_set_free(struct spec_set *spec)
{
    spec_set_rewind(spec, &(struct spec_mark){0});
    vec_free(&spec->choices);
    vec_free(&spec->locations);
    vec_free(&spec->type_files);
    vec_free(&spec->history);
}

static void location_add(struct spec_set *spec, const struct source_filter *location)
{
    vec_push(&spec->locations, (struct source_filter){xstrdup(location->file), location->hides});
}

void spec_set_copy(struct spec_set *spec, const struct spec_set *from)
{
    vec_foreach(choice, &from->choices) {
        struct choice *copy = choice_new((*choice)->rule);
        copy->is_default = (*choice)->is_default;
        copy->was_checked = (*choice)->was_checked;
        vec_push(&spec->choices, copy);
    }
    vec_foreach(location, &from->locations)
        location_add(spec, location);
    vec_foreach(text, &from->history)
        vec_push(&spec->history, xstrdup(*text));
    spec->scalars = from->scalars;
}

static struct error *types_add(struct spec_set *spec, const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct image *image = NULL;
    struct error *err =
        fd < 0 ? error_errno("cannot open %s", path) : image_open(fd, path, "", NULL, &image);
    if (err) {
        err->kind = ERROR_USAGE;
        return error_wrap(err, "--types");
    }
    vec_push(&spec->type_files, image);
    spec->scalars.style.types = image;
    return NULL;
}

static void scalars_add(struct spec_scalars *scalars, const struct command *command)
{
    struct spec_style *style = &scalars->style;
    style->auto_args |= command->auto_args;
    style->names = name_style_of(command->demangle, style->names);
    style->string_size = optional_or(command->string_size, style->string_size);
    struct filter_settings *filter = &scalars->filter;
    filter->depth = (uint32_t)optional_or(command->depth, filter->depth);
    filter->least_duration = optional_or(command->least_duration, filter->least_duration);
    scalars->least_size = optional_or(command->least_size, scalars->least_size);
    scalars->no_libcall |= command->no_libcall;
}

static bool selects_anything(const struct spec_set *spec)
{
    vec_foreach(choice, &spec->choices)
        if (rule_selects((*choice)->rule))
            return true;
    return false;
}

struct error *spec_set_add(struct spec_set *spec, const struct command *command, bool wants_default)
{
    if (spec->choices.len + command->rules.len > SPEC_MAX_RULES)
        return error_usage("a base is limited to %d patterns; go on under another with -o",
                           SPEC_MAX_RULES);
    vec_foreach(path, &command->type_files)
        TRY(types_add(spec, *path));
    vec_foreach(rule, &command->rules)
        vec_push(&spec->choices, choice_new(*rule));
    vec_foreach(location, &command->locations)
        location_add(spec, location);
    if (command->spec_text)
        vec_push(&spec->history, xstrdup(command->spec_text));
    scalars_add(&spec->scalars, command);

    if (wants_default && !selects_anything(spec)) {
        vec_insert(&spec->choices, 0, choice_new_default(true));
        vec_insert(&spec->choices, 0, choice_new_default(false));
        spec->scalars.has_default = true;
    }
    return NULL;
}

bool spec_set_search(struct spec_set *spec, const struct targets *targets)
{
    bool found = false;
    vec_foreach(choice, &spec->choices)
        found |= choice_search(*choice, targets, spec->scalars.style.names);
    return found;
}

static bool selects_library_calls(const struct spec_set *spec)
{
    vec_foreach(choice, &spec->choices)
        if ((*choice)->rule->pattern.scope == SCOPE_PLT && rule_selects((*choice)->rule))
            return true;
    return false;
}

bool spec_set_has_match(const struct spec_set *spec, const struct choice *choice,
                        const struct engine *engine)
{
    vec_foreach(match, &choice->matches)
        if ((!engine || engine_has_loaded(engine, match->function->image)) &&
            (!match->is_incidental || selects_library_calls(spec)))
            return true;
    return false;
}

unsigned spec_set_awaited_actions(const struct spec_set *spec)
{
    unsigned actions = 0;
    vec_foreach(choice, &spec->choices)
        if (!spec_set_has_match(spec, *choice, NULL))
            actions |= (*choice)->rule->actions;
    return actions;
}

static bool withdraws(const struct rule *later, const struct rule *earlier)
{
    return later->kind == RULE_UNTRACE && rule_selects(earlier) &&
           strcmp(later->pattern.name, earlier->pattern.name) == 0;
}

bool spec_set_is_pending(const struct spec_set *spec, const struct choice *choice)
{
    if (choice->is_default || spec_set_has_match(spec, choice, NULL))
        return false;
    bool is_later = false;
    vec_foreach(other, &spec->choices) {
        const struct rule *rule = (*other)->rule;
        if (is_later ? withdraws(rule, choice->rule) : withdraws(choice->rule, rule))
            return false;
        is_later |= *other == choice;
    }
    return true;
}

/* A wildcard that fits only an alias, as '^_' fits __libc_malloc, does not take a function away. */
static bool match_misses_shown_name(const struct spec_set *spec, const struct rule *rule,
                                    const struct match *match, const struct pick *pick)
{
    return !match->is_exact && match->function != pick->function && !rule_selects(rule) &&
           !pattern_fits(&rule->pattern, function_name(pick->function, spec->scalars.style.names));
}

static void pick_apply(const struct spec_set *spec, const struct rule *rule,
                       const struct match *match, struct pick *pick)
{
    if (match_misses_shown_name(spec, rule, match, pick))
        return;
    if (rule->kind == RULE_UNTRACE || (rule_selects(rule) && match->is_superseded)) {
        pick->is_selected = false;
    } else if (rule_selects(rule) && !match->is_incidental) {
        if (match->is_exact || !pick->is_selected)
            pick->function = match->function;
        pick->is_selected = true;
        pick->is_named |= match->is_exact;
    }
    bool is_repeated = pick->rules.len && vec_last(&pick->rules) == rule;
    if (rule->kind != RULE_TRACE && rule->kind != RULE_UNTRACE && !is_repeated)
        vec_push(&pick->rules, rule);
}

static bool pick_needs_probe(const struct pick *pick)
{
    if (pick->is_selected)
        return true;
    unsigned actions = 0;
    vec_foreach(rule, &pick->rules) {
        if ((*rule)->clears && (*rule)->kind == RULE_TRIGGER)
            actions = 0;
        if ((*rule)->kind != RULE_TRIGGER)
            actions |= (*rule)->actions;
    }
    /* A library call's function is probed for it, and nothing is known to be inside an inlined
     * copy. */
    enum function_kind kind = pick->function->kind;
    return actions & ACTIONS_ON_OTHERS && kind != FUNCTION_IMPORT && kind != FUNCTION_INLINED;
}

/* A wildcard finds no inlined copies, but it must be able to take away those that a name found. */
static void inlined_apply(const struct spec_set *spec, const struct choice *choice,
                          const struct targets *targets, struct picks *picks)
{
    const struct pattern *pattern = &choice->rule->pattern;
    if (choice->has_exact || !pattern->wildcard || pattern->scope == SCOPE_PLT ||
        rule_selects(choice->rule))
        return;
    vec_foreach(pick, picks) {
        const struct function *function = pick->function;
        if (function->kind == FUNCTION_INLINED &&
            pattern_reaches(pattern, targets_find_image(targets, function->image), true) &&
            pattern_fits(pattern, function_name(function, spec->scalars.style.names)))
            pick_apply(spec, choice->rule, &(struct match){.function = function}, pick);
    }
}

void spec_set_pick(const struct spec_set *spec, const struct targets *targets, struct picks *out)
{
    SCOPED(map) struct map places = {0}; /* by key: one more than the index into `out` */
    vec_foreach(each, &spec->choices) {
        const struct choice *choice = *each;
        if (choice->is_default && choice->rule->pattern.scope == SCOPE_PLT &&
            spec->scalars.no_libcall)
            continue;
        vec_foreach(match, &choice->matches) {
            uintptr_t place = (uintptr_t)map_get(&places, match->key);
            if (!place) {
                vec_push(out, (struct pick){.function = match->function, .key = match->key});
                place = out->len;
                map_put(&places, match->key, (void *)place);
            }
            pick_apply(spec, choice->rule, match, &out->items[place - 1]);
        }
        inlined_apply(spec, choice, targets, out);
    }

    size_t kept = 0;
    vec_foreach(pick, out) {
        pick->is_selected =
            pick->is_selected && function_is_allowed(pick->function, spec->scalars.least_size,
                                                     spec->locations.items, spec->locations.len);
        if (pick_needs_probe(pick))
            out->items[kept++] = *pick;
        else
            vec_free(&pick->rules);
    }
    out->len = kept;
}

void picks_free(struct picks *picks)
{
    vec_foreach(pick, picks)
        vec_free(&pick->rules);
    vec_free(picks);
}

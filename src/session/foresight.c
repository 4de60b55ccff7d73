#include "session/foresight.h"

#include "session/choice.h"
#include "spec/rule.h"

bool command_wants_debug_information(const struct command *command)
{
    vec_foreach(rule, &command->rules)
        if ((*rule)->kind != RULE_TRACE && rule_selects(*rule))
            return true;
    return command->auto_args || command->locations.len;
}

/* An image's own tables are all that can be asked, since symbols are read only once. */
static bool pattern_is_likely_in(const struct pattern *pattern, const struct known_image *known)
{
    return pattern_reaches(pattern, known, true) ||
           (pattern_reaches(pattern, known, false) && image_lookup(known->image, pattern->name));
}

void foresee_downloads(const struct targets *targets, const struct command *command)
{
    vec_foreach(known, &targets->images) {
        bool is_needed = known->role == ROLE_EXECUTABLE;
        vec_foreach(rule, &command->rules)
            is_needed = is_needed || pattern_is_likely_in(&(*rule)->pattern, known);
        if (is_needed)
            image_fetch_debug(known->image);
    }
}

static bool has_function(const struct pattern *pattern, const struct known_image *known)
{
    struct function_list found = {0};
    if (known->role == ROLE_LIBRARY && pattern_reaches(pattern, known, false))
        functions_named(known->image, pattern->name, &found);
    bool has = found.len;
    vec_free(&found);
    return has;
}

/* The prototype of a library call comes from the library that defines the function. */
static bool serves_program(const struct targets *targets, struct image *library)
{
    struct function_list imports = {0};
    functions_imported(targets->search_order.items[0], NULL, &imports);
    bool serves = false;
    vec_foreach(import, &imports)
        serves = serves || image_lookup(library, (*import)->symbol);
    vec_free(&imports);
    return serves;
}

static bool is_needed(const struct targets *targets, const struct command *command,
                      const struct known_image *known)
{
    bool types_imports = command->auto_args;
    vec_foreach(rule, &command->rules) {
        const struct pattern *pattern = &(*rule)->pattern;
        if (pattern_reaches(pattern, known, true) || has_function(pattern, known))
            return true;
        types_imports |= pattern->scope == SCOPE_PLT && (*rule)->kind != RULE_TRACE;
    }
    if (known->role == ROLE_EXECUTABLE)
        return command->auto_args || command->locations.len;
    return types_imports && serves_program(targets, known->image);
}

void foresee_unpackings(const struct targets *targets, const struct command *command,
                        struct unpackings *out)
{
    /* An image looks for its debug file once, and must not do so before it has these. */
    if (command->debug_dirs.len)
        return;
    vec_foreach(known, &targets->images) {
        struct unpacking *unpacking =
            is_needed(targets, command, known) ? unpacking_new(known->image) : NULL;
        if (unpacking)
            vec_push(out, unpacking);
    }
}

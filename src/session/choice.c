#include "session/choice.h"

#include "debuginfo/debug_file.h"
#include "spec/pattern.h"
#include "spec/rule.h"

/* A file address leaves the top 16 bits of a key for its image, and a pointer leaves them clear. */
enum {
    KEY_IMAGE_SHIFT = 48
};

/* One image, as one choice searches it. */
struct search {
    struct choice *choice;
    const struct pattern *pattern;
    const struct known_image *known;
    uint64_t image_key;
    enum name_style style;
};

enum name_style name_style_of(enum demangle_choice demangle, enum name_style otherwise)
{
    static const enum name_style styles[] = {
        [CHOOSE_SIMPLE_NAMES] = NAME_SIMPLE,
        [CHOOSE_FULL_NAMES] = NAME_FULL,
        [CHOOSE_MANGLED_NAMES] = NAME_RAW,
    };
    return demangle ? styles[demangle] : otherwise;
}

bool function_is_allowed(const struct function *function, uint64_t least_size,
                         const struct source_filter *locations, size_t location_count)
{
    if (function->size && function->size < least_size)
        return false;
    return !location_count ||
           sources_allow(locations, location_count, function_position(function).file);
}

struct choice *choice_new(struct rule *rule)
{
    struct choice *choice = NEW(struct choice);
    choice->rule = rule_share(rule);
    return choice;
}

struct choice *choice_new_default(bool library_calls)
{
    SCOPED(rules) struct rules rules = {0};
    error_free(rules_parse(RULE_TRACE, library_calls ? "*@plt" : "*", MATCH_GLOB, &rules));
    struct choice *choice = choice_new(rules.items[0]);
    choice->is_default = true;
    return choice;
}

void choice_free(struct choice *choice)
{
    rule_free(choice->rule);
    vec_free(&choice->matches);
    error_free(choice->refusal);
    free(choice);
}

/* What the toolchain adds to every program. Left out, it leaves `main` at the top of the trace. */
static bool is_start_up_code(const struct function *function)
{
    static const char *const names[] = {
        "_start",
        "_start_c",
        "_init",
        "_fini",
        "__libc_start_main",
        "__libc_csu_init",
        "__libc_csu_fini",
        "__cxa_finalize",
        "__gmon_start__",
        "__do_global_dtors_aux",
        "_dl_relocate_static_pie",
        "frame_dummy",
        "register_tm_clones",
        "deregister_tm_clones",
    };
    for (size_t i = 0; function->symbol && i < COUNT(names); i++)
        if (strcmp(function->symbol, names[i]) == 0)
            return true;
    return false;
}

bool pattern_reaches(const struct pattern *pattern, const struct known_image *known,
                     bool as_wildcard)
{
    bool is_executable = known->role == ROLE_EXECUTABLE;
    return pattern_covers(pattern, image_name(known->image), is_executable, as_wildcard) ||
           (known->alias && pattern_covers(pattern, known->alias, is_executable, as_wildcard));
}

static bool looks_at_imports(const struct search *search)
{
    return search->known->role == ROLE_EXECUTABLE && search->pattern->scope != SCOPE_MODULE;
}

static void match_add(const struct search *search, const struct function *function, bool is_exact)
{
    struct choice *choice = search->choice;
    bool has_body = function->kind == FUNCTION_PLAIN || function->kind == FUNCTION_IFUNC;
    struct match match = {
        .function = function,
        .key = has_body ? search->image_key | function->address : (uintptr_t)function,
        .is_exact = is_exact,
        .is_incidental = function->kind == FUNCTION_IMPORT && search->pattern->scope != SCOPE_PLT,
    };
    if (choice->matches.len && vec_last(&choice->matches).key == match.key)
        return;
    choice->has_exact |= is_exact;
    vec_push(&choice->matches, match);
}

static void search_address(const struct search *search)
{
    const struct function *function;
    struct error *err = function_at(search->known->image, search->pattern->address, &function);
    if (!err)
        match_add(search, function, true);
    search->choice->refusal = error_first(search->choice->refusal, err);
}

/* The loader has private copies of strlen, malloc and more, which nobody means by those names. */
static bool is_loaders_own(const struct search *search, const struct function *function)
{
    return search->known->role == ROLE_LOADER && search->pattern->scope == SCOPE_DEFAULT &&
           function->is_local;
}

static void search_name(const struct search *search)
{
    struct image *image = search->known->image;
    const char *name = search->pattern->name;
    struct function_list found = {0};
    if (search->pattern->scope != SCOPE_PLT) {
        functions_named(image, name, &found);
        /* Inlined copies are known only to DWARF, which is too slow to load for every library. */
        bool is_likely = search->known->role == ROLE_EXECUTABLE ||
                         (search->known->role == ROLE_LIBRARY && found.len) ||
                         search->pattern->scope == SCOPE_MODULE;
        if (is_likely && (found.len || !search->pattern->wildcard))
            functions_inlined(image, name, &found);
    }
    bool has_inlined = found.len && vec_last(&found)->kind == FUNCTION_INLINED;
    if (looks_at_imports(search))
        functions_imported(image, name, &found);
    vec_foreach(function, &found) {
        if (is_loaders_own(search, *function))
            continue;
        match_add(search, *function, true);
        vec_last(&search->choice->matches).is_superseded = has_inlined && (*function)->is_part;
    }
    vec_free(&found);
}

static void search_wildcard(const struct search *search)
{
    bool is_default = search->choice->is_default;
    bool is_plt = search->pattern->scope == SCOPE_PLT;
    struct function_list all = {0};
    if (!is_plt)
        functions_all(search->known->image, &all);
    if (is_plt || (looks_at_imports(search) && !is_default))
        functions_imported(search->known->image, NULL, &all);
    vec_foreach(function, &all)
        if (is_default ? !is_start_up_code(*function)
                       : pattern_fits(search->pattern, function_name(*function, search->style)))
            match_add(search, *function, false);
    vec_free(&all);
}

static void search_images(struct choice *choice, const struct targets *targets,
                          enum name_style style, bool as_wildcard)
{
    const struct pattern *pattern = &choice->rule->pattern;
    for (size_t i = choice->images_seen; i < targets->images.len; i++) {
        struct search search = {choice, pattern, &targets->images.items[i],
                                (uint64_t)(i + 1) << KEY_IMAGE_SHIFT, style};
        if (!pattern_reaches(pattern, search.known, as_wildcard))
            continue;
        if (as_wildcard)
            search_wildcard(&search);
        else if (pattern->is_address)
            search_address(&search);
        else
            search_name(&search);
    }
}

bool choice_search(struct choice *choice, const struct targets *targets, enum name_style style)
{
    size_t before = choice->matches.len;
    if (!choice->is_default)
        search_images(choice, targets, style, false);
    if (!choice->has_exact && choice->rule->pattern.wildcard)
        search_images(choice, targets, style, true);
    choice->images_seen = targets->images.len;
    return choice->matches.len > before;
}

bool choice_awaits_module(const struct choice *choice, const struct targets *targets)
{
    if (choice->rule->pattern.scope != SCOPE_MODULE)
        return false;
    vec_foreach(known, &targets->images)
        if (pattern_reaches(&choice->rule->pattern, known, false))
            return false;
    return true;
}

/* A module that has the function although the pattern does not reach it there, or NULL. */
static const char *module_out_of_reach(const struct pattern *pattern, const struct targets *targets)
{
    struct function_list found = {0};
    const char *module = NULL;
    for (size_t i = 0; i < targets->images.len && !module; i++) {
        struct image *image = targets->images.items[i].image;
        functions_named(image, pattern->name, &found);
        module = found.len ? image_name(image) : NULL;
    }
    vec_free(&found);
    return module;
}

/* The first library with a function that the wildcard fits, or NULL. */
static const char *library_that_fits(const struct pattern *pattern, const struct targets *targets)
{
    struct function_list all = {0};
    const char *module = NULL;
    vec_foreach(known, &targets->images) {
        all.len = 0;
        if (!module && known->role == ROLE_LIBRARY)
            functions_all(known->image, &all);
        for (size_t i = 0; i < all.len && !module; i++)
            if (pattern_fits(pattern, function_name(all.items[i], NAME_SIMPLE)))
                module = image_name(known->image);
    }
    vec_free(&all);
    return module;
}

static void advise_on_scope(const struct pattern *pattern, const struct targets *targets,
                            struct buffer *out)
{
    const char *library = library_that_fits(pattern, targets);
    buffer_add_text(out, "; a pattern looks only in the executable");
    if (library)
        buffer_printf(out, ", and '%s@%s' has matches", pattern->name, library);
    else
        buffer_add_text(out, ": add @MODULE, @plt or @*");
}

/* The newest executable, if its own functions have no names that could be matched. */
static struct image *stripped_executable(const struct pattern *pattern,
                                         const struct targets *targets)
{
    struct image *image = targets->search_order.len ? targets->search_order.items[0] : NULL;
    bool is_stripped = image && pattern->scope != SCOPE_PLT &&
                       pattern_reaches(pattern, targets_find_image(targets, image), false) &&
                       !image_has_section(image, ".symtab") && !image_has_dwarf(image);
    return is_stripped ? image : NULL;
}

static void advise(const struct pattern *pattern, const struct targets *targets, struct buffer *out)
{
    const char *module = module_out_of_reach(pattern, targets);
    if (module) {
        buffer_printf(out, "; did you mean '%s@%s'?", pattern->name, module);
        return;
    }
    struct suggestions near = {0};
    vec_foreach(known, &targets->images)
        if (pattern_reaches(pattern, known, false) || pattern->scope == SCOPE_PLT)
            functions_suggest(known->image, pattern->name, &near);
    for (size_t i = 0; i < near.len; i++)
        buffer_printf(out, "%s'%s'%s",
                      i == 0             ? "; did you mean "
                      : i + 1 < near.len ? ", "
                                         : " or ",
                      near.names[i], i + 1 == near.len ? "?" : "");
    if (near.len)
        return;
    struct image *stripped = stripped_executable(pattern, targets);
    if (stripped)
        buffer_printf(out,
                      "; %s%s is stripped, so most of its functions have no name until its debug "
                      "file is installed, or found by --debug-dir",
                      image_name(stripped),
                      stripped == targets->images.items[0].image ? "" : ", which it ran,");
    if (strchr(pattern->name, ',') && !strpbrk(pattern->name, "(<{"))
        buffer_add_text(out, "; it is ';' that separates patterns");
    else if (pattern->wildcard && pattern->scope == SCOPE_DEFAULT)
        advise_on_scope(pattern, targets, out);
    else if (!stripped)
        buffer_add_text(out, "; 'ptracer list' shows what there is");
}

struct error *choice_explain(const struct choice *choice, const struct targets *targets)
{
    const struct pattern *pattern = &choice->rule->pattern;
    if (choice->refusal)
        return error_usage("%s", choice->refusal->message);
    if (choice_awaits_module(choice, targets))
        return error_usage("no function '%s': no module's name starts with '%s'", pattern->name,
                           pattern->module);

    SCOPED(buffer) struct buffer text = {0};
    buffer_printf(&text, "no %s %s'%s' in ",
                  pattern->scope == SCOPE_PLT ? "library call" : "function",
                  pattern->wildcard ? "matches " : "", pattern->name);
    if (pattern->scope == SCOPE_MODULE)
        buffer_printf(&text, "%s of ", pattern->module);
    buffer_add_text(&text, targets->title);
    advise(pattern, targets, &text);
    return error_usage("%s", buffer_text(&text));
}

bool choice_is_only_inlined(const struct choice *choice)
{
    vec_foreach(match, &choice->matches)
        if (match->function->kind != FUNCTION_INLINED)
            return false;
    return choice->matches.len;
}

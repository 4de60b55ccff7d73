#include "cli/listing.h"

#include "base/map.h"
#include "base/say.h"
#include "base/text.h"
#include "debuginfo/debug_file.h"
#include "debuginfo/prototype.h"
#include "session/choice.h"
#include "spec/pattern.h"

#include <inttypes.h>

enum {
    HOSTS_NAMED = 3 /* of the functions that one is inlined into */
};

struct listing {
    const struct command *command;
    enum name_style style;
    bool names_only;
    FILE *out;
    struct image *first, *last; /* that got a heading */
    bool has_matched;
};

/** The copies of the functions of one name: gcc gives some no symbol to tell overloads by. */
struct inlining {
    struct function_list copies;
    bool has_body, is_printed;
};

static uint64_t name_key(const struct function *function)
{
    const char *name = function_name(function, NAME_SIMPLE);
    return map_hash(name, strlen(name));
}

static void put_hosts(const struct inlining *inlining, enum name_style style, struct buffer *line)
{
    SCOPED(map) struct map seen = {0};
    buffer_add_text(line, inlining->has_body ? "  [also inlined" : "  [only inlined");
    vec_foreach(copy, &inlining->copies) {
        const struct function *host = function_holding((*copy)->image, (*copy)->address);
        if (!host || map_get(&seen, host->identity))
            continue;
        map_put(&seen, host->identity, (void *)host);
        if (seen.len <= HOSTS_NAMED)
            buffer_printf(line, "%s %s", seen.len == 1 ? ", in" : ",", function_name(host, style));
    }
    if (seen.len > HOSTS_NAMED)
        buffer_printf(line, " and %zu more", seen.len - HOSTS_NAMED);
    buffer_add_byte(line, ']');
}

static void put_row(const struct listing *listing, const struct function *function,
                    const struct inlining *inlining, struct buffer *line)
{
    if (function->kind == FUNCTION_IMPORT || function->kind == FUNCTION_INLINED)
        buffer_printf(line, "  %-10s %6s  ", function->kind == FUNCTION_IMPORT ? "plt" : "inlined",
                      "");
    else
        buffer_printf(line, "  0x%-8" PRIx64 " %6" PRIu64 "  ", function->address, function->size);
    AUTO_FREE char *declaration = function_declaration(function, listing->style);
    buffer_add_text(
        line,
        declaration
            ?: function_name(function, listing->style == NAME_SIMPLE ? NAME_FULL : listing->style));
    struct source_position position = function_position(function);
    if (position.file)
        buffer_printf(line, "  %s:%" PRIu32, position.file, position.line);
    if (function->kind == FUNCTION_IFUNC)
        buffer_add_text(line, "  [ifunc]");
    else if (function->kind == FUNCTION_PLAIN && function->is_clone)
        buffer_printf(line, "  [%s]",
                      function->symbol + strlen(function_name(function, NAME_RAW)) + 1);
    if (inlining && !inlining->is_printed)
        put_hosts(inlining, listing->style, line);
}

static void print_line(const struct listing *listing, struct buffer *line)
{
    SCOPED(buffer) struct buffer safe = {0};
    text_escape(&safe, buffer_bytes(line), 0);
    fprintf(listing->out, "%s\n", buffer_text(&safe));
    line->len = 0;
}

static void print_function(struct listing *listing, const struct function *function,
                           const struct inlining *inlining)
{
    SCOPED(buffer) struct buffer line = {0};
    const struct command *command = listing->command;
    if (!function_is_allowed(function, optional_or(command->least_size, 0),
                             command->locations.items, command->locations.len))
        return;
    if (!listing->names_only && listing->last != function->image) {
        buffer_printf(&line, "%s:", image_path(function->image));
        print_line(listing, &line);
        listing->last = function->image;
        listing->first = listing->first ?: function->image;
    }
    if (listing->names_only)
        buffer_add_text(&line, function_name(function, listing->style));
    else
        put_row(listing, function, inlining, &line);
    print_line(listing, &line);
}

/** `found` has the bodies before the copies. */
static void print_functions(struct listing *listing, const struct function_list *found)
{
    SCOPED(map) struct map inlinings = {0};
    vec_foreach(function, found) {
        if ((*function)->kind != FUNCTION_INLINED)
            continue;
        if (!map_get(&inlinings, name_key(*function)))
            map_put(&inlinings, name_key(*function), NEW(struct inlining));
        struct inlining *inlining = map_get(&inlinings, name_key(*function));
        vec_push(&inlining->copies, *function);
    }
    vec_foreach(function, found) {
        bool is_copy = (*function)->kind == FUNCTION_INLINED;
        struct inlining *inlining =
            (*function)->kind == FUNCTION_IMPORT ? NULL : map_get(&inlinings, name_key(*function));
        if (inlining)
            inlining->has_body |= !is_copy;
        if (!is_copy || !inlining || !inlining->is_printed)
            print_function(listing, *function, inlining);
        if (inlining)
            inlining->is_printed = true;
    }
    map_foreach(entry, &inlinings) {
        vec_free(&((struct inlining *)entry->value)->copies);
        free(entry->value);
    }
    listing->has_matched |= found->len;
}

/** With no pattern, all that there is. */
static void list_image(struct listing *listing, const struct listed_image *listed,
                       const struct pattern *pattern, bool as_wildcard)
{
    struct image *image = listed->image;
    enum pattern_scope scope = pattern ? pattern->scope : SCOPE_ALL;
    const char *name = pattern && !as_wildcard ? pattern->name : NULL;
    bool wants_debug = !listing->names_only && (!name || listed->is_executable ||
                                                scope == SCOPE_MODULE || image_lookup(image, name));
    if (wants_debug)
        image_fetch_debug(image);
    struct function_list found = {0};
    if (scope != SCOPE_PLT) {
        if (name)
            functions_named(image, name, &found);
        else
            functions_all(image, &found);
        if (wants_debug || (found.len && !listing->names_only))
            functions_inlined(image, name, &found);
    }
    if (listed->is_executable && scope != SCOPE_MODULE)
        functions_imported(image, name, &found);
    size_t kept = 0;
    vec_foreach(function, &found)
        if (!as_wildcard || pattern_fits(pattern, function_name(*function, listing->style)))
            found.items[kept++] = *function;
    found.len = kept;
    print_functions(listing, &found);
    vec_free(&found);
}

static bool has_name_containing(struct image *image, const struct pattern *pattern,
                                enum name_style style)
{
    struct function_list all = {0};
    if (pattern->scope == SCOPE_PLT)
        functions_imported(image, NULL, &all);
    else
        functions_all(image, &all);
    bool has_one = false;
    for (size_t i = 0; i < all.len && !has_one; i++)
        has_one = strstr(function_name(all.items[i], style), pattern->name);
    vec_free(&all);
    return has_one;
}

/** The regex for the functions that have an exact pattern in their names; NULL if none has. */
static char *regex_for_part(const struct listing *listing, const struct listed_images *images,
                            const struct pattern *pattern)
{
    vec_foreach(listed, images) {
        const char *name = image_name(listed->image);
        if (!pattern_covers(pattern, name, listed->is_executable, false) ||
            !has_name_containing(listed->image, pattern, listing->style))
            continue;
        const char *module = pattern->scope == SCOPE_PLT   ? "plt"
                             : pattern->scope == SCOPE_ALL ? "*"
                             : listed->is_executable       ? pattern->module
                                                           : pattern->module ?: name;
        return xasprintf(".*%s%s%s", pattern->name, module ? "@" : "", module ?: "");
    }
    return NULL;
}

static struct error *no_match(const struct listing *listing, const struct listed_images *images,
                              const struct pattern *pattern)
{
    AUTO_FREE char *regex = pattern->wildcard ? NULL : regex_for_part(listing, images, pattern);
    if (regex)
        return error_usage(
            "no function '%s'; that is a whole name, and the regex '%s' finds a part",
            pattern->name, regex);
    struct suggestions near = {0};
    vec_foreach(listed, images)
        functions_suggest(listed->image, pattern->name, &near);
    if (near.len)
        return error_usage("no function '%s'; did you mean '%s'?", pattern->name, near.names[0]);
    if (!pattern->wildcard)
        return error_usage(
            "no function '%s'; that is a whole name, and the regex '.*%s' finds a part",
            pattern->name, pattern->name);
    bool is_narrow = pattern->scope == SCOPE_DEFAULT && images->len > 1;
    return error_usage("no function matches '%s'%s", pattern->name,
                       is_narrow ? "; a pattern looks only in the executable: add @MODULE or @*"
                                 : "");
}

static struct error *list_pattern(struct listing *listing, const struct listed_images *images,
                                  const struct pattern *pattern)
{
    listing->has_matched = false;
    for (int as_wildcard = 0; as_wildcard <= (pattern->wildcard != NULL) && !listing->has_matched;
         as_wildcard++) {
        vec_foreach(listed, images) {
            if (!pattern_covers(pattern, image_name(listed->image), listed->is_executable,
                                as_wildcard))
                continue;
            if (!pattern->is_address) {
                list_image(listing, listed, pattern, as_wildcard);
                continue;
            }
            const struct function *function;
            TRY(function_at(listed->image, pattern->address, &function));
            print_function(listing, function, NULL);
            return NULL;
        }
    }
    return listing->has_matched ? NULL : no_match(listing, images, pattern);
}

struct error *listing_print(const struct listed_images *images, const struct command *command,
                            bool names_only, FILE *out)
{
    struct listing listing = {command, .names_only = names_only, .out = out};
    listing.style = name_style_of(command->demangle, NAME_SIMPLE);
    for (size_t i = 0; !command->rules.len && i < images->len; i++)
        list_image(&listing, &images->items[i], NULL, false);
    vec_foreach(rule, &command->rules)
        TRY(list_pattern(&listing, images, &(*rule)->pattern));
    AUTO_FREE char *hint = listing.first ? image_debug_hint(listing.first) : NULL;
    if (hint && !fflush(out))
        say("%s", hint);
    return NULL;
}

/* From symbols to the names that authors wrote, and back. */
#include "base/near.h"
#include "base/text.h"
#include "debuginfo/demangle.h"
#include "debuginfo/private.h"

#include <ctype.h>

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

struct suffix symbol_suffix(const char *symbol)
{
    static const struct {
        const char *word;
        struct suffix means;
    } known[] = {
        {"isra", {.is_clone = true}},
        {"constprop", {.is_clone = true}},
        {"specialized", {.is_clone = true}},
        {"argelim", {.is_clone = true}},
        {"argprom", {.is_clone = true}},
        {"part", {.is_clone = true, .is_part = true}},
        {"cold", {.is_fragment = true}},
        {"lto_priv", {0}},
        {"localalias", {0}},
        {"llvm", {0}},
        {"__uniq", {0}},
    };
    struct suffix suffix = {.at = strlen(symbol)};
    for (const char *dot; (dot = memrchr(symbol, '.', suffix.at)) && dot > symbol;) {
        size_t len = symbol + suffix.at - (dot + 1), i = 0;
        while (i < COUNT(known) &&
               (strlen(known[i].word) != len || !text_starts_with(dot + 1, known[i].word)))
            i++;
        if (i < COUNT(known)) {
            suffix.is_clone |= known[i].means.is_clone;
            suffix.is_part |= known[i].means.is_part;
            suffix.is_fragment |= known[i].means.is_fragment;
        } else if (!len || strspn(dot + 1, "0123456789") < len) {
            break;
        }
        suffix.at = dot - symbol;
    }
    return suffix;
}

bool name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

bool name_has_hash(const char *symbol)
{
    size_t len = strlen(symbol), tail = strlen("17h0123456789abcdefE");
    return text_starts_with(symbol, "_R") ||
           (len > tail && text_starts_with(symbol + len - tail, "17h"));
}

/** The length of "operator<<" and its like, if that starts at `at`. */
static size_t operator_length(const char *name, const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                        "<=",  ">=",  "->",  "<",   ">"};
    static const char word[] = "operator";
    if (!text_starts_with(at, word) || (at > name && is_word_character(at[-1])))
        return 0;
    for (size_t i = 0; i < COUNT(signs); i++)
        if (text_starts_with(at + strlen(word), signs[i]))
            return strlen(word) + strlen(signs[i]);
    return 0;
}

/** What follows the group that opens at `at`. */
static const char *skip_group(const char *name, const char *at, char open, char close)
{
    for (int depth = 0; *at; at++) {
        size_t len = operator_length(name, at);
        if (len || text_starts_with(at, "->"))
            at += len ? len - 1 : 1;
        else if (*at == open)
            depth++;
        else if (*at == close && --depth == 0)
            return at + 1;
    }
    return at;
}

/* A group that begins a path, as in Rust's `<T as Trait>::method`, is no argument list. */
void name_simplify(char *name)
{
    AUTO_FREE char *whole = xstrdup(name);
    char *out = name;
    for (const char *at = whole; *at;) {
        size_t len = operator_length(whole, at);
        bool after_name = at > whole && !strchr(" (&:", at[-1]);
        if (len) {
            out = mempcpy(out, at, len);
            at += len + text_starts_with(at + len, " <");
            at = *at == '<' ? skip_group(whole, at, '<', '>') : at;
        } else if (text_starts_with(at, "[abi:")) {
            at = skip_group(whole, at, '[', ']');
        } else if (*at == '<' && after_name) {
            at = skip_group(whole, at, '<', '>');
        } else if (text_starts_with(at, "::<") && !text_starts_with(at, "::<impl ")) {
            at = skip_group(whole, at + 2, '<', '>');
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

const char *function_name(const struct function *function, enum name_style style)
{
    if (function->names[style])
        return function->names[style];
    const char *name = function->names[NAME_RAW];
    AUTO_FREE char *demangled = name_is_mangled(name) ? demangle(name, style == NAME_FULL) : NULL;
    if (demangled && style == NAME_SIMPLE)
        name_simplify(demangled);
    if (demangled && demangled[0])
        name = arena_strdup(&function->image->arena, demangled);
    return ((struct function *)function)->names[style] = name;
}

/** Whether mangling can spell this word with no such letters, as it does the commonest names. */
static bool is_abbreviated(struct bytes word)
{
    static const char *const words[] = {
        "std",     "allocator", "string",        "basic_string",  "istream",
        "ostream", "iostream",  "basic_istream", "basic_ostream", "basic_iostream",
    };
    for (size_t i = 0; i < COUNT(words); i++)
        if (strlen(words[i]) == word.len && memcmp(words[i], word.data, word.len) == 0)
            return true;
    return false;
}

struct name_query name_query(const char *name)
{
    struct name_query query = {.name = name};
    /* The last word of the leading path. After that come types, which have codes of their own. */
    for (const char *at = name; is_word_character(*at) && !text_starts_with(at, "operator");) {
        struct bytes word = bytes_of(at, 0);
        for (; is_word_character(*at); at++)
            word.len++;
        if (strchr(":(<[", *at) && !is_abbreviated(word))
            query.word = word;
        at += text_starts_with(at, "::") ? 2 : 0;
    }
    return query;
}

bool name_query_matches(const struct name_query *query, const struct function *function)
{
    const char *raw = function->names[NAME_RAW];
    if (strcmp(raw, query->name) == 0 ||
        (function->symbol && function->symbol != raw && strcmp(function->symbol, query->name) == 0))
        return true;
    if (!name_is_mangled(raw) ||
        (query->word.len && !memmem(raw, strlen(raw), query->word.data, query->word.len)))
        return false;
    if (strcmp(function_name(function, NAME_SIMPLE), query->name) == 0)
        return true;
    if (strchr(query->name, '(') && strcmp(function_name(function, NAME_FULL), query->name) == 0)
        return true;
    AUTO_FREE char *instance = strchr(query->name, '<') ? demangle(raw, false) : NULL;
    return instance && strcmp(instance, query->name) == 0;
}

static void suggest(struct suggestions *out, const char *name, unsigned distance)
{
    size_t at = 0;
    for (size_t i = 0; i < out->len; i++) {
        if (strcmp(out->names[i], name) == 0)
            return;
        at += out->distances[i] <= distance;
    }
    if (at == SUGGESTIONS_MAX)
        return;
    out->len += out->len < SUGGESTIONS_MAX;
    for (size_t i = out->len - 1; i > at; i--) {
        out->names[i] = out->names[i - 1];
        out->distances[i] = out->distances[i - 1];
    }
    out->names[at] = name;
    out->distances[at] = distance;
}

void functions_suggest(struct image *image, const char *name, struct suggestions *out)
{
    size_t len = strlen(name);
    unsigned most = len < 3 ? 0 : len < 6 ? 1 : len < 12 ? 2 : 3;
    image_load_symbols(image);
    vec_foreach(symbol, &image->symbols) {
        const char *own = function_name(&(*symbol)->function, NAME_SIMPLE);
        unsigned distance = near_distance(name, own, most);
        /* Its namespace, class or package may be all that was left out. */
        for (const char *rest = own; distance > most && (rest = strpbrk(rest, ":."));)
            distance = near_distance(name, rest += strspn(rest, ":."), most);
        if (distance <= most && strcmp(own, name) != 0)
            suggest(out, own, distance);
    }
}

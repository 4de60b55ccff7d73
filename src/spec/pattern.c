#include "spec/pattern.h"

#include "base/text.h"
#include "spec/regex_limits.h"

#include <errno.h>
#include <fnmatch.h>
#include <regex.h>

struct wildcard {
    bool is_regex; /* else the pattern's name is a glob */
    regex_t regex;
};

/* C++, Rust and Go have names, such as operator[] and main.(*T).run, that are no regex at all. */
static bool could_be_exact(const char *name)
{
    return strstr(name, "operator") || strstr(name, "::") || strstr(name, ".(") ||
           strchr(name, '<');
}

static struct error *wildcard_new_regex(const char *name, struct wildcard **out)
{
    AUTO_FREE struct wildcard *wildcard = NEW(struct wildcard);
    wildcard->is_regex = true;
    char words[128];
    const char *fault = regex_excess(name);
    int code = fault ? 0 : regcomp(&wildcard->regex, name, REG_EXTENDED | REG_NOSUB);
    if (code) {
        regerror(code, &wildcard->regex, words, sizeof words);
        fault = words;
    }
    if (!fault)
        *out = TAKE(wildcard);
    else if (!could_be_exact(name))
        return error_usage("bad regular expression: %s%s", fault,
                           *name == '*' ? "; write .* or use --match=glob" : "");
    return NULL;
}

static struct error *address_parse(const char *name, struct pattern *pattern)
{
    size_t digits = strspn(name + 2, "0123456789abcdefABCDEF");
    errno = 0;
    pattern->address = strtoull(name, NULL, 16);
    if (!digits || name[2 + digits] || errno)
        return error_usage("an address is 0x and at most 16 hexadecimal digits");
    if (pattern->scope == SCOPE_ALL || pattern->scope == SCOPE_PLT)
        return error_usage("an address belongs to one file; name it, as in %s@libc", name);
    pattern->is_address = true;
    return NULL;
}

static enum pattern_scope scope_of(const char *module)
{
    if (!module)
        return SCOPE_DEFAULT;
    if (strcmp(module, "*") == 0)
        return SCOPE_ALL;
    return strcasecmp(module, "plt") == 0 ? SCOPE_PLT : SCOPE_MODULE;
}

struct error *pattern_parse(const char *name, const char *module, enum match_style style,
                            struct pattern *out)
{
    *out = (struct pattern){0};
    struct pattern pattern = {.scope = scope_of(module)};
    if (!*name)
        return error_usage("expected a function's name or a pattern");
    if (strlen(name) > PATTERN_MAX_LENGTH)
        return error_usage("a pattern is limited to %d bytes", PATTERN_MAX_LENGTH);

    if (strncasecmp(name, "0x", 2) == 0)
        TRY(address_parse(name, &pattern));
    else if (style == MATCH_REGEX && strpbrk(name, ".?*+^$|()[]{}\\"))
        TRY(wildcard_new_regex(name, &pattern.wildcard));
    else if (style == MATCH_GLOB && strpbrk(name, "?*[\\"))
        pattern.wildcard = NEW(struct wildcard);

    pattern.name = xstrdup(name);
    if (module && pattern.scope == SCOPE_MODULE)
        pattern.module = xstrdup(module);
    *out = pattern;
    return NULL;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern->wildcard && pattern->wildcard->is_regex)
        regfree(&pattern->wildcard->regex);
    free(pattern->wildcard);
    free(pattern->name);
    free(pattern->module);
    *pattern = (struct pattern){0};
}

bool pattern_covers(const struct pattern *pattern, const char *module, bool is_executable,
                    bool as_wildcard)
{
    switch (pattern->scope) {
    case SCOPE_DEFAULT:
        return is_executable || !(as_wildcard || pattern->is_address);
    case SCOPE_MODULE:
        return text_starts_with(module, pattern->module);
    case SCOPE_PLT:
        return is_executable;
    case SCOPE_ALL:
        break;
    }
    return true;
}

bool pattern_fits(const struct pattern *pattern, const char *function)
{
    if (!pattern->wildcard)
        return false;
    if (pattern->wildcard->is_regex)
        return regexec(&pattern->wildcard->regex, function, 0, NULL, 0) == 0;
    return fnmatch(pattern->name, function, 0) == 0;
}

bool location_matches(const char *file, const char *source_path)
{
    while (strncmp(file, "./", 2) == 0)
        file += 2;
    size_t len = strlen(file);
    AUTO_FREE char *glob = xstrndup(file, len - (len > 1 && file[len - 1] == '/'));
    for (const char *tail = source_path; tail;) {
        if (fnmatch(glob, tail, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
        tail = strchr(tail, '/');
        tail = tail ? tail + 1 : NULL;
    }
    return false;
}

bool sources_allow(const struct source_filter *filters, size_t count, const char *path)
{
    bool has_wanted = false;
    while (count--) {
        if (path && location_matches(filters[count].file, path))
            return !filters[count].hides;
        has_wanted |= !filters[count].hides;
    }
    return !has_wanted;
}

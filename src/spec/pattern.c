#include "spec/pattern.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <regex.h>

enum {
    REGEX_MAX_NESTING = 16,
    REGEX_MAX_EXPANSION = 4096,
    REGEX_MAX_REPEATS = 64,
    REGEX_MAX_GAPS = 6,
};

struct wildcard {
    bool is_regex; /* else the pattern's name is a glob */
    regex_t regex;
};

/* The ']' that ends the bracket expression at `open`, or the last character. */
static const char *bracket_end(const char *open)
{
    const char *at = open + 1;
    at += *at == '^';
    at += *at == ']';
    for (; *at && *at != ']'; at++) {
        const char *close = NULL;
        if (at[0] == '[' && at[1] && strchr(":.=", at[1]))
            close = strstr(at + 2, (char[]){at[1], ']', 0});
        if (close)
            at = close + 1;
    }
    return *at ? at : at - 1;
}

/* How many copies of its operand the repeat at `*at` makes. Moves to its last character. */
static size_t repeat_copies(const char **at)
{
    if (**at != '{')
        return **at == '+' ? 2 : 1;
    size_t most = 0;
    while (isdigit((unsigned char)(*at)[1]) || (*at)[1] == ',') {
        char *end;
        size_t bound = strtoul(*at + 1 + ((*at)[1] == ','), &end, 10);
        most = bound > most ? bound : most;
        *at = end - 1;
    }
    *at += (*at)[1] == '}';
    return most < REGEX_MAX_EXPANSION ? most + 1 : REGEX_MAX_EXPANSION + 1;
}

/* A group that is open, or the whole regex. */
struct regex_group {
    size_t size_before;
    bool has_empty_branch; /* an earlier alternative can match nothing */
    bool has_substance;    /* this one cannot, even without its last atom */
};

struct regex_survey {
    struct regex_group groups[REGEX_MAX_NESTING + 1], *group;
    size_t size, repeats;
    size_t gaps;      /* word boundaries, runs of anchors, and groups that can match nothing */
    size_t atom_size; /* of the last atom, which a repeat would copy */
    bool atom_has_substance;
};

static void survey_atom(struct regex_survey *survey, size_t size, bool has_substance)
{
    survey->group->has_substance |= survey->atom_has_substance;
    survey->atom_size = size;
    survey->atom_has_substance = has_substance;
}

static void survey_branch_end(struct regex_survey *survey)
{
    survey_atom(survey, 0, false);
    survey->group->has_empty_branch |= !survey->group->has_substance;
    survey->group->has_substance = false;
}

/* Takes the token at `*at`, and moves to its last character. */
static const char *survey_token(struct regex_survey *survey, const char **at)
{
    const char *token = *at;
    if (*token == '(') {
        if (survey->group == survey->groups + REGEX_MAX_NESTING)
            return "groups nest deeper than the limit of 16";
        survey_atom(survey, 0, false);
        *++survey->group = (struct regex_group){.size_before = survey->size};
    } else if (*token == '|') {
        survey_branch_end(survey);
    } else if (*token == ')' && survey->group > survey->groups) {
        survey_branch_end(survey);
        const struct regex_group *closed = survey->group--;
        survey_atom(survey, survey->size - closed->size_before, !closed->has_empty_branch);
        survey->gaps += closed->has_empty_branch;
    } else if (strchr("*+?{", *token)) {
        if (!survey->atom_has_substance)
            return "it repeats what can match nothing";
        size_t copies = repeat_copies(at);
        survey->size += survey->atom_size * (copies - 1) + 1;
        survey->atom_size = survey->atom_size * copies + 1;
        survey->atom_has_substance =
            *token == '+' || (*token == '{' && strtoul(token + 1, NULL, 10));
        survey->repeats++;
    } else if (*token == '\\' && isdigit((unsigned char)token[1])) {
        return "back-references are not supported";
    } else {
        bool is_escape = *token == '\\' && token[1];
        bool is_anchor = is_escape ? strchr("bB<>`'", token[1]) : strchr("^$", *token);
        survey->gaps +=
            is_anchor && (is_escape || (survey->atom_size == 1 && !survey->atom_has_substance));
        *at = *token == '[' ? bracket_end(token) : token + is_escape;
        survey_atom(survey, 1, !is_anchor);
        survey->size++;
    }
    return NULL;
}

/*
 * regcomp unrolls repeats, and needs exponential time for back-references and for runs of parts
 * that can match nothing; and this runs in a tracer that holds a target. NULL if the regex is tame.
 */
static const char *regex_excess(const char *regex)
{
    struct regex_survey survey = {.group = survey.groups};
    for (const char *at = regex; *at; at++) {
        const char *fault = survey_token(&survey, &at);
        if (fault)
            return fault;
        if (survey.size > REGEX_MAX_EXPANSION || survey.repeats > REGEX_MAX_REPEATS)
            return "it repeats too much";
        if (survey.gaps > REGEX_MAX_GAPS)
            return "too many of its parts can match nothing; separate patterns with ';'";
    }
    return NULL;
}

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
        return strncmp(module, pattern->module, strlen(pattern->module)) == 0;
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

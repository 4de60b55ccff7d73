#include "spec/regex_limits.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    REGEX_MAX_NESTING = 16,
    REGEX_MAX_EXPANSION = 4096,
    REGEX_MAX_REPEATS = 64,
    REGEX_MAX_GAPS = 6,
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

const char *regex_excess(const char *regex)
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

#include "cli/repl/complete.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/repl/verbs.h"
#include "control/table.h"
#include "control/words.h"
#include "spec/rule.h"

/* Takes the word. */
static void offer(struct completions *out, const char *partial, char *word)
{
    out->typed = strlen(partial);
    if (strncmp(word, partial, out->typed) == 0)
        vec_push(&out->words, word);
    else
        free(word);
}

/* What follows the last of `separators` in the text, or all of it. */
static const char *tail_after(const char *text, const char *separators)
{
    const char *tail = text + strlen(text);
    while (tail > text && !strchr(separators, tail[-1]))
        tail--;
    return tail;
}

/* Takes the question. With no answer there is nothing to offer, which is all that Tab can say. */
static void offer_answers(struct link *link, char *question, const char *partial,
                          struct completions *out)
{
    SCOPED(buffer) struct buffer answer = {0};
    error_free(link_ask(link, question, &answer));
    free(question);
    AUTO_FREE char *lines = xstrdup(buffer_text(&answer));
    char *rest = lines;
    for (char *line; (line = strtok_r(rest, "\n", &rest));)
        offer(out, partial, xstrdup(line));
}

static void offer_functions(struct link *link, const char *partial, struct completions *out)
{
    offer_answers(link, xasprintf("--complete-function=%s", partial), partial, out);
}

static void offer_probes(struct link *link, const char *partial, struct completions *out)
{
    error_free(link_refresh(link));
    struct json_object *probe;
    for (size_t i = 0; (probe = status_element(link->status, "probes", i)); i++)
        offer(out, partial, xstrdup(status_text(probe, "fn")));
}

static void offer_sessions(struct link *link, const char *key, const char *partial,
                           struct completions *out)
{
    error_free(link_refresh(link));
    struct json_object *session;
    for (size_t i = 0; (session = status_element(link->status, "sessions", i)); i++)
        offer(out, partial, xasprintf("%s ", file_path_shorten(status_text(session, key))));
}

static void offer_items(struct link *link, const char *spec, const char *partial,
                        struct completions *out)
{
    int name_len = (int)strcspn(spec, "@");
    offer_answers(link, xasprintf("--complete-item=%.*s@%s", name_len, spec, partial), partial,
                  out);
}

/* The operand at the end of a condition. The '>' of an arrow does not end one. */
static const char *operand_at_end(const char *condition)
{
    const char *tail = condition + strlen(condition);
    while (tail > condition && (!strchr(" \t(!&|=<>", tail[-1]) ||
                                (tail - condition > 1 && strncmp(tail - 2, "->", 2) == 0)))
        tail--;
    return tail;
}

static void offer_trigger(struct link *link, const char *spec, const char *entry,
                          struct completions *out)
{
    if (strncmp(entry, "if:", 3) != 0) {
        offer(out, entry, xstrdup("if:"));
        for (const struct action_name *action = action_names(); action->name; action++)
            offer(out, entry, xstrdup(action->name));
        return;
    }
    const char *operand = operand_at_end(entry + 3);
    offer_items(link, spec, operand, out);
    static const char *const keywords[] = {"dur", "tid", "retval", "errno"};
    for (size_t i = 0; i < COUNT(keywords); i++)
        offer(out, operand, xstrdup(keywords[i]));
}

static void offer_spec(struct link *link, char letter, const char *value, struct completions *out)
{
    const char *spec = tail_after(value, ";");
    spec += strspn(spec, " \t'\"");
    const char *entry = tail_after(spec, "@,");
    entry += strspn(entry, " \t");
    if (!strchr(spec, '@'))
        (letter == RULE_UNTRACE ? offer_probes : offer_functions)(link, spec, out);
    else if (letter == RULE_TRIGGER)
        offer_trigger(link, spec, entry, out);
    else if (letter == RULE_ARGUMENTS || letter == RULE_RETVAL)
        offer_items(link, spec, entry, out);
    if (strchr(spec, '@') && *entry && letter != RULE_TRACE && letter != RULE_UNTRACE &&
        letter != RULE_TRIGGER)
        offer(out, entry, xstrdup("clear"));
}

static void offer_value(struct link *link, const struct option_entry *option, const char *value,
                        struct completions *out)
{
    if (text_starts_with(option->value, "PATTERN")) {
        offer_spec(link, option->letter, value, out);
    } else if (strchr(option->value, '|')) {
        AUTO_FREE char *choices = xstrdup(option->value);
        for (char *rest = choices; rest;)
            offer(out, value, xasprintf("%s ", strsep(&rest, "|")));
    }
}

/* The option that takes a value and is spelt as the first `len` bytes of `word`, or NULL. */
static const struct option_entry *option_spelt(const char *word, size_t len)
{
    option_foreach(option) {
        bool by_letter = len == 2 && word[0] == '-' && word[1] == option->letter;
        bool by_name = len == strlen(option->name) + 2 && strncmp(word, "--", 2) == 0 &&
                       strncmp(word + 2, option->name, len - 2) == 0;
        if (option->value && (by_letter || by_name))
            return option;
    }
    return NULL;
}

/* Where the last word of a line of options starts, and the one before it. A quote may be open. */
static const char *last_word(const char *line, const char **previous)
{
    const char *word = *previous = line;
    char quote = 0;
    for (const char *at = line; *at; at++) {
        if (*at == quote || (!quote && strchr("'\"", *at)))
            quote ^= *at;
        if (quote || *at != ' ')
            continue;
        *previous = at > word ? word : *previous;
        word = at + 1;
    }
    return word;
}

static void offer_options(struct link *link, const char *line, struct completions *out)
{
    const char *previous, *word = last_word(line, &previous);
    size_t name_len = strcspn(word, "=");
    const struct option_entry *taker = option_spelt(previous, strcspn(previous, " "));
    if (taker && previous != word) {
        offer_value(link, taker, word, out);
    } else if (word[name_len] && (taker = option_spelt(word, name_len))) {
        offer_value(link, taker, word + name_len + 1, out);
    } else {
        option_foreach(option) {
            if (option->sources & SOURCE_ATTACH)
                offer(out, word, xasprintf("--%s%c", option->name, option->value ? '=' : ' '));
        }
    }
}

static void offer_verbs(const char *partial, struct completions *out)
{
    for (const struct verb *verb = verb_table(); verb->name; verb++)
        offer(out, partial, xasprintf("%s ", verb->name));
}

static void offer_object(struct link *link, const struct verb *verb, const char *object,
                         struct completions *out)
{
    const char *word = tail_after(object, " ");
    switch (verb->object) {
    case OBJECT_VALUE:
        offer_value(link, option_spelt(verb->option, strlen(verb->option)), object, out);
        break;
    case OBJECT_VERB:
        offer_verbs(object, out);
        break;
    case OBJECT_FUNCTION:
        (verb->main ? offer_functions : offer_probes)(link, word, out);
        break;
    case OBJECT_SESSION:
    case OBJECT_BASE:
        offer_sessions(link, verb->object == OBJECT_BASE ? "base" : "path", word, out);
        break;
    case OBJECT_SWITCH:
        offer(out, object, xstrdup("on"));
        offer(out, object, xstrdup("off"));
        break;
    case OBJECT_NONE:
    case OBJECT_TIME:
        break;
    }
}

static int word_order(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void completions_find(struct link *link, const char *line, struct completions *out)
{
    line += strspn(line, " ");
    size_t name_len = strcspn(line, " ");
    AUTO_FREE char *name = xstrndup(line, name_len);
    const struct verb *verb = verb_find(name);
    if (*line == '-')
        offer_options(link, line, out);
    else if (!line[name_len])
        offer_verbs(line, out);
    else if (verb)
        offer_object(link, verb, line + name_len + strspn(line + name_len, " "), out);

    struct words *words = &out->words;
    vec_sort(words, word_order);
    size_t kept = 0;
    vec_foreach(word, words) {
        if (kept && strcmp(words->items[kept - 1], *word) == 0)
            free(*word);
        else
            words->items[kept++] = *word;
    }
    words->len = kept;
}

void completions_free(struct completions *completions)
{
    words_free(&completions->words);
}

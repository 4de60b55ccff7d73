#include "spec/rule.h"

#include "base/text.h"
#include "spec/condition.h"
#include "spec/item.h"
#include "spec/pattern.h"
#include "spec/quantity.h"

#include <ctype.h>
#include <signal.h>

/* After a failure, `at` is the offset of the fault. */
struct parser {
    const char *text;
    size_t at;
};

static const struct action_name action_table[] = {
    {"backtrace", ACTION_BACKTRACE},
    {"trace_on", ACTION_TRACE_ON},
    {"trace_off", ACTION_TRACE_OFF},
    {"session_start", ACTION_SESSION_START},
    {"session_stop", ACTION_SESSION_STOP},
    {"snapshot", ACTION_SNAPSHOT},
    {"finish", ACTION_FINISH},
    {"filter", ACTION_FILTER},
    {"notrace", ACTION_NOTRACE},
    {"hide", ACTION_HIDE},
    {"caller", ACTION_CALLER},
    {"depth=", ACTION_DEPTH},
    {"time=", ACTION_TIME},
    {"clear", 0},
    {0},
};

const struct action_name *action_names(void)
{
    return action_table;
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->text + parser->at, " \t");
    return parser->text[parser->at];
}

static bool accept_char(struct parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

static bool at_rule_end(struct parser *parser)
{
    return !peek(parser) || peek(parser) == ';';
}

/* The text from here up to any of `stops`, less blanks at its ends. It does not move past it. */
static char *word_peek(struct parser *parser, const char *stops)
{
    peek(parser);
    const char *start = parser->text + parser->at;
    size_t len = strcspn(start, stops);
    while (len && isblank((unsigned char)start[len - 1]))
        len--;
    return xstrndup(start, len);
}

/* Moves past `word` if it is the whole of the next entry in a list. */
static bool accept_entry(struct parser *parser, const char *word)
{
    AUTO_FREE char *entry = word_peek(parser, ",;");
    bool found = strcmp(entry, word) == 0;
    parser->at += found ? strlen(word) : 0;
    return found;
}

/* Adds a line with the text around the fault, and one that points at it. */
static struct error *point_at(struct error *err, const struct parser *parser)
{
    enum {
        REACH = 60
    };
    size_t start = parser->at > REACH ? parser->at - REACH : 0;
    const char *rest = parser->text + parser->at;
    SCOPED(buffer) struct buffer line = {0};
    buffer_add_text(&line, start ? "..." : "");
    text_escape(&line, bytes_of(parser->text + start, parser->at - start), 0);
    int column = 0;
    vec_foreach(byte, &line)
        column += (*byte & 0xc0) != 0x80;
    text_escape(&line, bytes_of(rest, strnlen(rest, REACH)), 0);
    buffer_add_text(&line, strlen(rest) > REACH ? "..." : "");

    struct error *pointed =
        error_usage("%s\n    %s\n    %*s^", err->message, buffer_text(&line), column, "");
    error_free(err);
    return pointed;
}

/* uftrace's traceon and trace-on mean trace_on. Returns the rest of `word`, or NULL. */
static const char *action_match(const char *word, const char *name)
{
    for (; *name; name++) {
        if (*name == '_')
            word += *word == '_' || *word == '-';
        else if (*word++ != *name)
            return NULL;
    }
    return name[-1] == '=' || !*word ? word : NULL;
}

static struct error *action_unknown(const char *word, unsigned allowed)
{
    SCOPED(buffer) struct buffer names = {0};
    for (const struct action_name *each = action_table; each->name; each++)
        if (!(each->action & ~allowed))
            buffer_printf(&names, "%s%s", names.len ? ", " : "", each->name);
    if (!*word)
        return error_usage("expected an action: %s", buffer_text(&names));
    return error_usage("'%s' is not an action here; choose from %s", word, buffer_text(&names));
}

static struct error *action_parse(struct parser *parser, unsigned allowed, struct rule *rule)
{
    AUTO_FREE char *word = word_peek(parser, ",;");
    const struct action_name *known = action_table;
    const char *value = NULL;
    while (known->name && !(value = action_match(word, known->name)))
        known++;
    if (!value || known->action & ~allowed)
        return action_unknown(word, allowed);

    parser->at += value - word;
    if (known->action == ACTION_TIME)
        TRY(quantity_time(value, &rule->time));
    if (known->action == ACTION_DEPTH) {
        uint64_t depth;
        TRY(quantity_count(value, &depth));
        if (!depth || depth > UINT32_MAX)
            return error_usage("a depth is from 1, for the function alone, to %u", UINT32_MAX);
        rule->depth = depth;
    }
    parser->at += strlen(value);
    rule->actions |= known->action;
    rule->clears |= !known->action;
    return NULL;
}

static struct error *trigger_parse(struct parser *parser, struct rule *rule)
{
    size_t condition_at = 0;
    do {
        peek(parser);
        if (strncmp(parser->text + parser->at, "if:", 3) != 0) {
            TRY(action_parse(parser, ~0U, rule));
            continue;
        }
        if (rule->condition)
            return error_usage("a trigger has one condition; join them with && or ||");
        condition_at = parser->at += 3;
        TRY(condition_parse(parser->text, &parser->at, &rule->condition));
        if (!at_rule_end(parser) && peek(parser) != ',')
            return error_usage("expected an operator, or ',' and an action");
    } while (accept_char(parser, ','));

    if (rule->condition && rule->condition->needs_exit &&
        rule->actions & (ACTION_DEPTH | ACTION_TIME)) {
        parser->at = condition_at;
        return error_usage("depth= and time= act as a call begins, so their condition cannot use "
                           "dur, retval or errno");
    }
    return NULL;
}

static struct error *items_parse(struct parser *parser, struct rule *rule)
{
    do {
        if (accept_entry(parser, "clear")) {
            rule->clears = true;
            continue;
        }
        size_t start = parser->at;
        struct item *item;
        TRY(item_parse(parser->text, &parser->at, &item));
        vec_push(&rule->items, item);
        if (rule->kind == RULE_ARGUMENTS && item_needs_return(item)) {
            parser->at = start;
            return error_usage("retval is known only at the return; give it to -R");
        }
    } while (accept_char(parser, ','));
    return NULL;
}

static unsigned filter_action(enum rule_kind kind)
{
    return kind == RULE_FILTER    ? ACTION_FILTER
           : kind == RULE_NOTRACE ? ACTION_NOTRACE
           : kind == RULE_CALLER  ? ACTION_CALLER
           : kind == RULE_HIDE    ? ACTION_HIDE
                                  : 0;
}

static bool takes_items(enum rule_kind kind)
{
    return kind == RULE_ARGUMENTS || kind == RULE_RETVAL;
}

/* Whether what follows the first '@' is a module, and not yet the items or actions. */
static bool names_module(struct parser *parser, enum rule_kind kind)
{
    AUTO_FREE char *word = word_peek(parser, "@;");
    /* An '@' after a quote is inside a condition's string. */
    if (parser->text[parser->at + strcspn(parser->text + parser->at, "@;\"'")] == '@')
        return true;
    if (takes_items(kind))
        return strcmp(word, "*") == 0 || strcmp(word, "plt") == 0;
    return kind != RULE_TRIGGER && !(filter_action(kind) && strcmp(word, "clear") == 0);
}

/* Reads PATTERN[@MODULE] and the '@' after it, if there is one, which `*goes_on` tells. */
static struct error *head_parse(struct parser *parser, enum match_style style, struct rule *rule,
                                bool *goes_on)
{
    AUTO_FREE char *name = word_peek(parser, "@;");
    AUTO_FREE char *module = NULL;
    size_t start = parser->at;
    parser->at += strlen(name);
    *goes_on = accept_char(parser, '@');
    if (*goes_on && names_module(parser, rule->kind)) {
        module = word_peek(parser, "@;");
        if (!*module)
            return error_usage("expected a module: the start of a file's name, * or plt");
        if (strchr(module, '/'))
            return error_usage("a module is the start of a file's base name, with no directory");
        parser->at += strlen(module);
        *goes_on = accept_char(parser, '@');
    }
    struct error *err = pattern_parse(name, module, style, &rule->pattern);
    if (err)
        parser->at = start;
    return err;
}

static struct error *rule_parse(struct parser *parser, enum match_style style, struct rule *rule)
{
    bool goes_on;
    TRY(head_parse(parser, style, rule, &goes_on));
    if (rule->kind == RULE_TRIGGER) {
        if (!goes_on)
            return error_usage("expected '@' and an action or if:CONDITION");
        TRY(trigger_parse(parser, rule));
    } else if (takes_items(rule->kind)) {
        /* open@libc@ is how to name a module and no items. */
        rule->is_bare = !goes_on || (rule->pattern.scope != SCOPE_DEFAULT && at_rule_end(parser));
        if (!rule->is_bare)
            TRY(items_parse(parser, rule));
    } else if (!goes_on) {
        rule->actions = filter_action(rule->kind);
    } else if (filter_action(rule->kind) && accept_entry(parser, "clear")) {
        rule->clears = true;
    } else {
        return error_usage("only -A, -R and -T take items or actions");
    }
    return at_rule_end(parser) ? NULL : error_usage("expected ',', ';' or the end");
}

static struct error *rules_parse_all(struct parser *parser, enum rule_kind kind,
                                     enum match_style style, struct rules *out)
{
    do {
        struct rule *rule = NEW(struct rule);
        rule->references = 1;
        rule->kind = kind;
        vec_push(out, rule);
        peek(parser);
        size_t start = parser->at;
        TRY(rule_parse(parser, style, rule));
        rule->text = xstrndup(parser->text + start, parser->at - start);
    } while (accept_char(parser, ';') && peek(parser));
    return NULL;
}

struct error *rules_parse(enum rule_kind kind, const char *text, enum match_style style,
                          struct rules *out)
{
    if (strlen(text) > RULE_MAX_LENGTH)
        return error_usage("a spec is limited to %d bytes", RULE_MAX_LENGTH);
    struct parser parser = {text, 0};
    size_t before = out->len;
    struct error *err = rules_parse_all(&parser, kind, style, out);
    while (err && out->len > before)
        rule_free(vec_pop(out));
    return err ? point_at(err, &parser) : NULL;
}

void rules_free(struct rules *rules)
{
    vec_foreach(rule, rules)
        rule_free(*rule);
    vec_free(rules);
}

struct rule *rule_share(struct rule *rule)
{
    rule->references++;
    return rule;
}

void rule_free(struct rule *rule)
{
    if (--rule->references)
        return;
    vec_foreach(item, &rule->items)
        item_free(*item);
    vec_free(&rule->items);
    if (rule->condition)
        condition_free(rule->condition);
    pattern_free(&rule->pattern);
    free(rule->text);
    free(rule);
}

/* 0 if there is no such signal. */
static int signal_number(const char *name)
{
    name += strncasecmp(name, "SIG", 3) == 0 ? 3 : 0;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0)
            return number;
    long base = strncasecmp(name, "RTMIN", 5) == 0   ? SIGRTMIN
                : strncasecmp(name, "RTMAX", 5) == 0 ? SIGRTMAX
                                                     : 0;
    char *end;
    long offset = strtol(name + (base ? 5 : 0), &end, 10);
    bool is_valid = !*end && offset >= (base ? SIGRTMIN : 1) - base && offset <= SIGRTMAX - base;
    return is_valid ? (int)(base + offset) : 0;
}

static struct error *signal_trigger_read(struct parser *parser, struct signal_trigger *out)
{
    AUTO_FREE char *name = word_peek(parser, "@");
    int number = signal_number(name);
    if (!number)
        return error_usage("expected a signal, such as SIGUSR1, RTMIN+2 or 10");
    if (number == SIGKILL || number == SIGSTOP || number == SIGTRAP)
        return error_usage("SIGKILL, SIGSTOP and SIGTRAP cannot be triggers; try SIGUSR1");
    parser->at += strlen(name);
    if (!accept_char(parser, '@'))
        return error_usage("expected '@' and an action");
    struct rule actions = {0};
    do
        TRY(action_parse(parser, ACTIONS_CONTROL, &actions));
    while (accept_char(parser, ','));
    if (peek(parser))
        return error_usage("give each signal its own --signal");
    *out = (struct signal_trigger){number, actions.actions};
    return NULL;
}

struct error *signal_trigger_parse(const char *text, struct signal_trigger *out)
{
    struct parser parser = {text, 0};
    struct error *err = signal_trigger_read(&parser, out);
    return err ? point_at(err, &parser) : NULL;
}

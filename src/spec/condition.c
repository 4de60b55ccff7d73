#include "spec/condition.h"

#include "base/text.h"
#include "spec/item.h"
#include "spec/literal.h"

#include <ctype.h>

struct parser {
    const char *text;
    size_t at;
    unsigned nesting;
    struct condition *condition;
};

static const char *rest_of(struct parser *parser)
{
    parser->at += strspn(parser->text + parser->at, " \t");
    return parser->text + parser->at;
}

static bool looks_at(struct parser *parser, const char *token)
{
    return text_starts_with(rest_of(parser), token);
}

static bool accept_token(struct parser *parser, const char *token)
{
    bool found = looks_at(parser, token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

static bool keyword_parse(const char *word, struct operand *out)
{
    static const struct {
        const char *word;
        enum operand_kind kind;
        int integer;
    } keywords[] = {
        {"dur", OPERAND_DURATION, 0},  {"tid", OPERAND_TID, 0},      {"true", OPERAND_INTEGER, 1},
        {"false", OPERAND_INTEGER, 0}, {"NULL", OPERAND_INTEGER, 0}, {"null", OPERAND_INTEGER, 0},
    };
    for (size_t i = 0; i < COUNT(keywords); i++)
        if (strcmp(word, keywords[i].word) == 0) {
            *out = (struct operand){keywords[i].kind, .integer = keywords[i].integer};
            return true;
        }
    return false;
}

/*
 * Takes the item. One key has one format, so a mention that gives one wins over any that does not.
 */
static size_t item_intern(struct condition *condition, struct item *item)
{
    bool at_exit = item_needs_return(item) || term_root(item->term)->kind == TERM_ERRNO;
    struct condition_item entry = {item, item->key, at_exit};
    condition->needs_exit |= at_exit;
    vec_foreach(known, &condition->items) {
        if (strcmp(known->key, item->key) != 0)
            continue;
        if (strcmp(item->text, item->key) == 0) {
            item_free(item);
        } else {
            item_free(known->item);
            *known = entry;
        }
        return known - condition->items.items;
    }
    vec_push(&condition->items, entry);
    return condition->items.len - 1;
}

static struct error *operand_parse(struct parser *parser, struct operand *out)
{
    const char *rest = rest_of(parser);
    if (literal_starts(rest))
        return literal_parse(parser->text, &parser->at, out);
    if (!isalpha((unsigned char)*rest) && (!*rest || !strchr("_*(:", *rest)))
        return error_usage("expected an item, dur, tid, a number, a time or a string");

    AUTO(item) struct item *item = NULL;
    TRY(item_parse(parser->text, &parser->at, &item));
    /* In parentheses, dur or tid is the parameter or global of that name. */
    if (!keyword_parse(item->text, out))
        *out = (struct operand){OPERAND_ITEM, .item = item_intern(parser->condition, TAKE(item))};
    parser->condition->needs_exit |= out->kind == OPERAND_DURATION;
    return NULL;
}

/* Whether the parenthesis at hand groups, and does not start an item such as ((T *)arg1)->n. */
static bool opens_group(struct parser *parser)
{
    if (!looks_at(parser, "("))
        return false;
    size_t at = parser->at;
    AUTO(item) struct item *item = NULL;
    AUTO(error) struct error *err = item_parse(parser->text, &at, &item);
    if (err)
        return true;
    if (strcmp(item->text, "(dur)") == 0 || strcmp(item->text, "(tid)") == 0)
        return false;
    const char *end = item->text + 1;
    for (int open = 1; open && *end; end++)
        open += (*end == '(') - (*end == ')');
    return !*end;
}

static struct error *nest(struct parser *parser)
{
    if (++parser->nesting <= CONDITION_MAX_NESTING)
        return NULL;
    return error_usage("a condition can nest only %d deep", CONDITION_MAX_NESTING);
}

static struct error *group_close(struct parser *parser)
{
    parser->nesting--;
    return accept_token(parser, ")") ? NULL : error_usage("expected an operator or ')'");
}

static bool accept_mask(struct parser *parser)
{
    return !looks_at(parser, "&&") && accept_token(parser, "&");
}

static struct error *side_parse(struct parser *parser, struct side *out)
{
    if (opens_group(parser)) {
        TRY(nest(parser));
        parser->at++;
        TRY(side_parse(parser, out));
        TRY(group_close(parser));
    } else {
        TRY(operand_parse(parser, &out->value));
    }
    if (out->is_masked || !accept_mask(parser))
        return NULL;
    out->is_masked = true;
    return operand_parse(parser, &out->mask);
}

static struct error *test_add(struct parser *parser, struct test test)
{
    if (parser->condition->tests.len == CONDITION_MAX_TESTS)
        return error_usage("a condition is limited to %d operators", CONDITION_MAX_TESTS);
    vec_push(&parser->condition->tests, test);
    return NULL;
}

static size_t last_test(const struct parser *parser)
{
    return parser->condition->tests.len - 1;
}

/* Makes a comparison of `test`, which has its left side, if an operator follows. */
static struct error *comparison_finish(struct parser *parser, struct test *test)
{
    static const struct {
        const char *token;
        enum test_kind kind;
    } operators[] = {
        {"==", TEST_EQUAL},         {"!=", TEST_UNEQUAL},
        {"<=", TEST_LESS_OR_EQUAL}, {">=", TEST_GREATER_OR_EQUAL},
        {"<", TEST_LESS},           {">", TEST_GREATER},
    };
    for (size_t i = 0; i < COUNT(operators); i++)
        if (accept_token(parser, operators[i].token)) {
            test->kind = operators[i].kind;
            return side_parse(parser, &test->right);
        }
    return looks_at(parser, "=") ? error_usage("write == to compare") : NULL;
}

static struct error *either_parse(struct parser *parser);

/* Each of these leaves what it has read as the last test. */
static struct error *negation_parse(struct parser *parser)
{
    struct condition *condition = parser->condition;
    if (accept_token(parser, "!")) {
        TRY(nest(parser));
        TRY(negation_parse(parser));
        parser->nesting--;
        return test_add(parser, (struct test){TEST_NOT, .first = last_test(parser)});
    }
    if (opens_group(parser)) {
        TRY(nest(parser));
        parser->at++;
        TRY(either_parse(parser));
        TRY(group_close(parser));
    } else {
        TRY(test_add(parser, (struct test){.kind = TEST_TRUE}));
        TRY(side_parse(parser, &vec_last(&condition->tests).left));
    }
    /* A group can be one side too, as in (flags & 3) == 1. */
    struct test *test = &vec_last(&condition->tests);
    return test->kind == TEST_TRUE ? comparison_finish(parser, test) : NULL;
}

static struct error *chain_parse(struct parser *parser, const char *token, enum test_kind kind,
                                 struct error *link_parse(struct parser *))
{
    TRY(link_parse(parser));
    while (accept_token(parser, token)) {
        size_t first = last_test(parser);
        TRY(link_parse(parser));
        TRY(test_add(parser, (struct test){kind, .first = first, .second = last_test(parser)}));
    }
    return NULL;
}

static struct error *both_parse(struct parser *parser)
{
    return chain_parse(parser, "&&", TEST_AND, negation_parse);
}

static struct error *either_parse(struct parser *parser)
{
    return chain_parse(parser, "||", TEST_OR, both_parse);
}

struct error *condition_parse(const char *text, size_t *at, struct condition **out)
{
    AUTO(condition) struct condition *condition = NEW(struct condition);
    struct parser parser = {text, *at, 0, condition};
    struct error *err = either_parse(&parser);
    if (!err) {
        condition->text = xstrndup(text + *at, parser.at - *at);
        *out = TAKE(condition);
    }
    *at = parser.at;
    return err;
}

static void side_free(struct side *side)
{
    buffer_free(&side->value.string);
    buffer_free(&side->mask.string);
}

void condition_free(struct condition *condition)
{
    vec_foreach(test, &condition->tests) {
        side_free(&test->left);
        side_free(&test->right);
    }
    vec_foreach(known, &condition->items)
        item_free(known->item);
    vec_free(&condition->tests);
    vec_free(&condition->items);
    free(condition->text);
    free(condition);
}

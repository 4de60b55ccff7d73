#include "spec/item.h"

#include "base/bytes.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>

struct parser {
    const char *text;
    size_t at;
    unsigned operators;
    unsigned open;     /* parentheses and brackets, inside which blanks are allowed */
    struct buffer key; /* the text before `key_copied`, less its places */
    size_t key_copied;
};

static struct error *parse_unary(struct parser *parser, struct term **term);
static struct error *parse_item(struct parser *parser, struct item **out);

static const char *rest(const struct parser *parser)
{
    return parser->text + parser->at;
}

static void skip_blanks(struct parser *parser)
{
    if (parser->open)
        parser->at += strspn(rest(parser), " \t");
}

static bool take(struct parser *parser, const char *token)
{
    skip_blanks(parser);
    if (!text_starts_with(rest(parser), token))
        return false;
    parser->at += strlen(token);
    return true;
}

static struct error *take_closer(struct parser *parser, const char *closer)
{
    if (!take(parser, closer))
        return error_usage("expected '%s'", closer);
    parser->open--;
    return NULL;
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

/** Of a word that may be qualified with `::`. */
static size_t name_length(const char *text)
{
    size_t len = 0;
    while (is_name_character(text[len])) {
        len++;
        if (text[len] == ':' && text[len + 1] == ':' && is_name_character(text[len + 2]))
            len += 2;
    }
    return len;
}

static char *take_name(struct parser *parser)
{
    skip_blanks(parser);
    size_t len = name_length(rest(parser));
    parser->at += len;
    return len ? xstrndup(rest(parser) - len, len) : NULL;
}

static struct error *take_number(struct parser *parser, const char *what, int64_t most,
                                 int64_t *out)
{
    skip_blanks(parser);
    const char *start = rest(parser);
    if (!isdigit((unsigned char)*start))
        return error_usage("expected %s", what);
    char *end;
    errno = 0;
    *out = strtoll(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
    if (errno || *out > most)
        return error_usage("%s can be at most %lld", what, (long long)most);
    parser->at += (size_t)(end - start);
    return NULL;
}

static struct error *count_operator(struct parser *parser)
{
    if (++parser->operators > ITEM_MAX_DEPTH)
        return error_usage("an item can have at most %d operators", ITEM_MAX_DEPTH);
    return NULL;
}

static struct term *wrap(struct term **term, enum term_kind kind)
{
    struct term *outer = NEW(struct term);
    outer->kind = kind;
    outer->operand = *term;
    return *term = outer;
}

static void copy_key(struct parser *parser)
{
    buffer_add(&parser->key, parser->text + parser->key_copied, parser->at - parser->key_copied);
    parser->key_copied = parser->at;
}

static struct error *parse_place(struct parser *parser, struct term *term)
{
    if (*rest(parser) != '%')
        return NULL;
    if (term->kind != TERM_ARG && term->kind != TERM_FPARG && term->kind != TERM_RETVAL)
        return error_usage("only argN, fpargN and retval can have a place");
    if (term->on_stack || term->register_name)
        return error_usage("it has a place already");
    copy_key(parser);
    parser->at++;
    if (strncasecmp(rest(parser), "stack", strlen("stack")) == 0) {
        parser->at += strlen("stack");
        (void)take(parser, "+");
        int64_t word = 0;
        TRY(take_number(parser, "a number of words", UINT16_MAX, &word));
        term->on_stack = true;
        term->stack_word = (uint32_t)word;
    } else if (!(term->register_name = take_name(parser))) {
        return error_usage("expected a register or stack+N");
    }
    parser->key_copied = parser->at;
    return NULL;
}

/** Whether the word at hand is `prefix` and a number. */
static bool at_numbered(const struct parser *parser, const char *prefix)
{
    size_t len = strlen(prefix);
    if (strncmp(rest(parser), prefix, len) != 0)
        return false;
    size_t digits = strspn(rest(parser) + len, "0123456789");
    return digits && len + digits == name_length(rest(parser));
}

static struct error *parse_argument(struct parser *parser, struct term **term)
{
    struct term *argument = wrap(term, take(parser, "fp") ? TERM_FPARG : TERM_ARG);
    (void)take(parser, "arg");
    size_t number_at = parser->at;
    TRY(take_number(parser, "an argument's number", ITEM_MAX_ARGUMENT, &argument->number));
    if (argument->number == 0) {
        parser->at = number_at;
        return error_usage("arguments count from 1");
    }
    return parse_place(parser, argument);
}

static struct error *parse_sum(struct parser *parser, struct term **term)
{
    TRY(parse_unary(parser, term));
    if (!take(parser, "+"))
        return NULL;
    return take_number(parser, "an offset in bytes", INT32_MAX, &wrap(term, TERM_OFFSET)->number);
}

static struct error *parse_primary(struct parser *parser, struct term **term)
{
    if (take(parser, "(")) {
        parser->open++;
        TRY(parse_sum(parser, term));
        return take_closer(parser, ")");
    }
    if (at_numbered(parser, "arg") || at_numbered(parser, "fparg"))
        return parse_argument(parser, term);
    AUTO_FREE char *name = isdigit((unsigned char)*rest(parser)) ? NULL : take_name(parser);
    if (!name)
        return error_usage("expected an item: argN, fpargN, retval, errno or a name");
    if (strcmp(name, "retval") == 0)
        return parse_place(parser, wrap(term, TERM_RETVAL));
    if (strcmp(name, "errno") == 0)
        wrap(term, TERM_ERRNO);
    else
        wrap(term, TERM_NAME)->name = TAKE(name);
    return NULL;
}

static struct error *parse_suffixes(struct parser *parser, struct term **term)
{
    for (;;) {
        bool arrow = take(parser, "->");
        if (arrow || take(parser, ".")) {
            struct term *member = wrap(term, arrow ? TERM_ARROW : TERM_MEMBER);
            if (!(member->name = take_name(parser)))
                return error_usage("expected a member's name");
        } else if (take(parser, "[")) {
            parser->open++;
            bool negative = take(parser, "-");
            int64_t *index = &wrap(term, TERM_INDEX)->number;
            TRY(take_number(parser, "an index", INT32_MAX, index));
            *index = negative ? -*index : *index;
            TRY(take_closer(parser, "]"));
        } else {
            return NULL;
        }
        TRY(count_operator(parser));
    }
}

/** The length of the type's name in "(TYPE *)", with `text` after the parenthesis; else 0. */
static size_t cast_name_length(const char *text)
{
    size_t len = 0;
    for (int angles = 0; text[len] && len < ITEM_MAX_LENGTH; len++) {
        angles += (text[len] == '<') - (text[len] == '>');
        if (angles <= 0 && !is_name_character(text[len]) && !strchr(" :>", text[len]))
            break;
    }
    if (text[len] != '*' || text[len + strspn(text + len, "* ")] != ')')
        return 0;
    while (len && text[len - 1] == ' ')
        len--;
    return len;
}

static struct error *parse_cast(struct parser *parser, struct term **term)
{
    parser->at += 1 + strspn(rest(parser) + 1, " ");
    size_t len = cast_name_length(rest(parser));
    AUTO_FREE char *name = xstrndup(rest(parser), len);
    int64_t stars = 0;
    for (parser->at += len; *rest(parser) != ')'; parser->at++)
        stars += *rest(parser) == '*';
    if (stars > ITEM_MAX_DEPTH)
        return error_usage("a cast can have at most %d stars", ITEM_MAX_DEPTH);
    parser->at++;
    TRY(parse_unary(parser, term));
    struct term *cast = wrap(term, TERM_CAST);
    cast->name = TAKE(name);
    cast->number = stars;
    return NULL;
}

static bool at_cast(const struct parser *parser)
{
    return *rest(parser) == '(' && cast_name_length(rest(parser) + 1);
}

/** What follows a star. Only the sign inside tells `*(a+8)` from `*(a)->b`. */
static struct error *parse_starred(struct parser *parser, struct term **term)
{
    if (at_cast(parser) || !take(parser, "(")) {
        TRY(parse_unary(parser, term));
        wrap(term, TERM_DEREF);
        return NULL;
    }
    parser->open++;
    TRY(parse_unary(parser, term));
    bool negative = take(parser, "-");
    if (negative || take(parser, "+")) {
        int64_t *offset = &wrap(term, TERM_WORD)->number;
        TRY(take_number(parser, "an offset in bytes", INT32_MAX, offset));
        *offset = negative ? -*offset : *offset;
        return take_closer(parser, ")");
    }
    TRY(take_closer(parser, ")"));
    TRY(parse_suffixes(parser, term));
    wrap(term, TERM_DEREF);
    return NULL;
}

/** Leaves what it has built in `*term` even when it fails. */
static struct error *parse_unary(struct parser *parser, struct term **term)
{
    skip_blanks(parser);
    if (*rest(parser) == '*' || *rest(parser) == '(')
        TRY(count_operator(parser));
    if (take(parser, "*"))
        return parse_starred(parser, term);
    if (at_cast(parser))
        return parse_cast(parser, term);
    TRY(parse_primary(parser, term));
    return parse_suffixes(parser, term);
}

static struct error *parse_length(struct parser *parser, struct item *item)
{
    if (!take(parser, ":"))
        return error_usage("expected ':' and a length, as in /b:16 or /b:arg3");
    if (isdigit((unsigned char)*rest(parser))) {
        int64_t length = 0;
        TRY(take_number(parser, "a length", INT32_MAX, &length));
        item->length = (uint64_t)length;
        return NULL;
    }
    TRY(count_operator(parser));
    return parse_item(parser, &item->length_item);
}

static struct error *parse_bits(struct parser *parser, struct item *item)
{
    size_t start = parser->at;
    int64_t bits = 0;
    TRY(take_number(parser, "a size in bits", 128, &bits));
    const char *problem = NULL;
    if (strchr("sSp", item->format))
        problem = "this format takes no size";
    else if (item->format == FORMAT_FLOAT && bits != 32 && bits != 64 && bits != 80)
        problem = "a float has 32, 64 or 80 bits";
    else if (item->format != FORMAT_FLOAT && (bits < 8 || (bits & (bits - 1))))
        problem = "an integer has 8, 16, 32, 64 or 128 bits";
    if (problem) {
        parser->at = start;
        return error_usage("%s", problem);
    }
    item->bits = (unsigned)bits;
    return NULL;
}

static struct error *parse_format(struct parser *parser, struct item *item)
{
    char letter = *rest(parser);
    if (isdigit((unsigned char)letter)) {
        item->format = item->term->kind == TERM_FPARG ? FORMAT_FLOAT : FORMAT_AUTO;
        return parse_bits(parser, item);
    }
    if (!letter || !strchr("diuxoscfSpb", letter) || isalpha((unsigned char)rest(parser)[1]))
        return error_usage("expected a format: d, i, u, x, o, s, c, f, S, p or b:LENGTH");
    parser->at++;
    item->format = (enum item_format)letter;
    if (item->format == FORMAT_BYTES)
        return parse_length(parser, item);
    return isdigit((unsigned char)*rest(parser)) ? parse_bits(parser, item) : NULL;
}

static struct error *parse_item(struct parser *parser, struct item **out)
{
    size_t start = parser->at;
    AUTO(item) struct item *item = NEW(struct item);
    parser->key.len = 0;
    parser->key_copied = start;
    TRY(parse_sum(parser, &item->term));
    copy_key(parser);
    item->key = xstrdup(buffer_text(&parser->key));
    if (take(parser, "/"))
        TRY(parse_format(parser, item));
    TRY(parse_place(parser, item->term));
    if (parser->at - start > ITEM_MAX_LENGTH) {
        parser->at = start;
        return error_usage("an item can be at most %d bytes long", ITEM_MAX_LENGTH);
    }
    item->text = xstrndup(parser->text + start, parser->at - start);
    *out = TAKE(item);
    return NULL;
}

struct error *item_parse(const char *text, size_t *at, struct item **out)
{
    struct parser parser = {.text = text, .at = *at};
    struct error *err = parse_item(&parser, out);
    buffer_free(&parser.key);
    *at = parser.at;
    return err;
}

#include "spec/literal.h"

#include "spec/quantity.h"

#include <ctype.h>
#include <errno.h>

bool literal_starts(const char *text)
{
    return *text == '"' || *text == '\'' || isdigit((unsigned char)text[*text == '-']);
}

/* `*at` is just past the backslash. */
static struct error *escape_parse(const char *text, size_t *at, struct buffer *out)
{
    static const char letters[] = "abefnrtv0\\\"'", meanings[] = "\a\b\033\f\n\r\t\v\0\\\"'";
    const char *rest = text + *at;
    const char *letter = *rest ? strchr(letters, *rest) : NULL;
    if (letter) {
        buffer_add_byte(out, meanings[letter - letters]);
        *at += 1;
    } else if (*rest == 'x' && isxdigit((unsigned char)rest[1]) &&
               isxdigit((unsigned char)rest[2])) {
        buffer_add_byte(out, strtoul((char[]){rest[1], rest[2], 0}, NULL, 16));
        *at += 3;
    } else {
        return error_usage("unknown escape; use \\n, \\t, \\r, \\0, \\\\, \\\" or \\xNN");
    }
    return NULL;
}

/* One byte in single quotes is a character. More are a string, which shells make easier to type. */
static struct error *quoted_parse(const char *text, size_t *at, struct operand *out)
{
    size_t start = (*at)++;
    while (text[*at] != text[start]) {
        if (!text[*at]) {
            *at = start;
            return error_usage("this quote is never closed");
        }
        if (text[(*at)++] == '\\')
            TRY(escape_parse(text, at, &out->string));
        else
            buffer_add_byte(&out->string, text[*at - 1]);
    }
    (*at)++;
    bool is_character = text[start] == '\'' && out->string.len == 1;
    out->kind = is_character ? OPERAND_INTEGER : OPERAND_STRING;
    out->integer = is_character ? out->string.items[0] : 0;
    return NULL;
}

/* Digits, letters, points, the bytes of "µ" and the sign of an exponent. */
static size_t number_length(const char *text)
{
    size_t len = 0;
    for (unsigned char c; (c = text[len]); len++) {
        bool is_exponent_sign = (c == '-' || c == '+') && len && tolower(text[len - 1]) == 'e';
        if (!isalnum(c) && c != '.' && c < 0x80 && !is_exponent_sign)
            break;
    }
    return len;
}

static struct error *magnitude_parse(const char *word, struct operand *out)
{
    char *end;
    errno = 0;
    out->kind = OPERAND_INTEGER;
    out->integer = strtoull(word, &end, 0);
    if (!*end)
        return errno ? error_usage("a whole number is limited to 64 bits") : NULL;
    if (!word[strspn(word, "0123456789")])
        return error_usage("a number that starts with 0 is octal");

    out->real = strtod(word, &end);
    if (!*end) {
        out->kind = OPERAND_REAL;
        return NULL;
    }
    uint64_t time;
    TRY(quantity_time(word, &time));
    out->integer = time;
    return NULL;
}

struct error *literal_parse(const char *text, size_t *at, struct operand *out)
{
    if (text[*at] == '"' || text[*at] == '\'')
        return quoted_parse(text, at, out);
    bool is_negative = text[*at] == '-';
    const char *digits = text + *at + is_negative;
    AUTO_FREE char *word = xstrndup(digits, number_length(digits));
    TRY(magnitude_parse(word, out));
    if (is_negative) {
        out->integer = -out->integer;
        out->real = -out->real;
    }
    *at += is_negative + strlen(word);
    return NULL;
}

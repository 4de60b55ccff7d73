#include "control/words.h"

#include <ctype.h>

/* The length of the line ending at `text`, in any system's form, or 0. */
static size_t newline_length(const char *text)
{
    return text[0] == '\r' ? 1 + (text[1] == '\n') : text[0] == '\n';
}

static void skip_to_word(struct word_reader *reader)
{
    for (;;) {
        reader->rest += strspn(reader->rest, " \t\f\v");
        if (*reader->rest == '#')
            reader->rest += strcspn(reader->rest, "\r\n");
        bool continues = *reader->rest == '\\';
        size_t newline = newline_length(reader->rest + continues);
        if (!newline)
            return;
        reader->rest += continues + newline;
        reader->line++;
    }
}

static struct error *quoted_read(struct word_reader *reader, struct buffer *word)
{
    char quote = *reader->rest++;
    for (; *reader->rest != quote; reader->rest++) {
        if (!*reader->rest || newline_length(reader->rest))
            return error_usage("a %c is never closed", quote);
        reader->rest += quote == '"' && strncmp(reader->rest, "\\\"", 2) == 0;
        buffer_add_byte(word, *reader->rest);
    }
    reader->rest++;
    return NULL;
}

struct error *word_read(struct word_reader *reader, char **out)
{
    *out = NULL;
    skip_to_word(reader);
    if (!*reader->rest)
        return NULL;
    SCOPED(buffer) struct buffer word = {0};
    for (char c; (c = *reader->rest) && !isspace((unsigned char)c);) {
        if (c == '\'' || c == '"') {
            TRY(quoted_read(reader, &word));
            continue;
        }
        if (c == '\\' && newline_length(reader->rest + 1))
            break;
        reader->rest += c == '\\' && reader->rest[1] && strchr(" \t'\"", reader->rest[1]);
        buffer_add_byte(&word, *reader->rest++);
    }
    *out = xstrdup(buffer_text(&word));
    return NULL;
}

struct error *words_split(const char *text, struct words *out)
{
    for (struct word_reader reader = {text, 1};;) {
        char *word;
        TRY(word_read(&reader, &word));
        if (!word)
            return NULL;
        vec_push(out, word);
    }
}

void word_quote(struct buffer *out, const char *word)
{
    bool is_plain = *word;
    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("%+,-./:=@_", *at);
    if (is_plain) {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_byte(out, '\'');
    for (const char *at = word; *at; at++)
        if (*at == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_byte(out, *at);
    buffer_add_byte(out, '\'');
}

void words_free(struct words *words)
{
    vec_foreach(word, words)
        free(*word);
    vec_free(words);
}

const char *words_skip_mark(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

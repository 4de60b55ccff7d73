/* Lines of words with a shell's quotes, as files of options and the REPL have them. */
#pragma once

#include "base/error.h"
#include "model/command.h"

/** Where in a text the next word is looked for. Start with `line` at 1. */
struct word_reader {
    const char *rest;
    unsigned line; /* of the word that was read last, or of the fault */
};

/**
 * Reads one word, or leaves `*out` NULL at the end. Either kind of quote groups, within one line,
 * and a word that starts with # starts a comment. A backslash is itself, as regular expressions
 * need, except before a blank, a quote or the end of a line.
 */
MUST_USE struct error *word_read(struct word_reader *reader, char **out);

/** Appends every word of `text`. */
MUST_USE struct error *words_split(const char *text, struct words *out);

/** Appends `word`, quoted if a shell or word_read would not take it as it is. */
void word_quote(struct buffer *out, const char *word);

void words_free(struct words *words);

/** The text after its UTF-8 byte order mark, if it has one. */
const char *words_skip_mark(const char *text);

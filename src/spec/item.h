/*
 * The parser of items.
 *
 *     item     sum ['/' format] [place]
 *     sum      unary ['+' NUMBER]
 *     unary    '*' unary | '*(' unary ('+' | '-') NUMBER ')' | '(' TYPE '*'... ')' unary | postfix
 *     postfix  primary {'->' NAME | '.' NAME | '[' NUMBER ']'}
 *     primary  (argN | fpargN | retval) [place] | errno | NAME | '(' sum ')'
 *     format   LETTER [BITS] | BITS | 'b:' (NUMBER | item)
 *     place    '%' REGISTER | '%stack+' NUMBER
 */
#pragma once

#include "base/error.h"
#include "model/item.h"

/**
 * Reads one item from `text` at the offset `*at`, and moves `*at` to the first character that is no
 * part of it. Blanks can stand only inside its parentheses and brackets.
 *
 * A failure is a usage error that says what was expected, and `*at` is then the offset of the
 * fault, for the caller to point at. Since `(arg1 > 2)` fails and `((T *)arg1)->n` does not, a
 * parser of conditions can try an item at a parenthesis first.
 */
MUST_USE struct error *item_parse(const char *text, size_t *at, struct item **out);

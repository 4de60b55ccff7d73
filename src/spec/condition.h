/*
 * The parser of conditions.
 *
 *     either      both {'||' both}
 *     both        negation {'&&' negation}
 *     negation    '!' negation | comparison | '(' either ')'
 *     comparison  side [('==' | '!=' | '<' | '<=' | '>' | '>=') side]
 *     side        operand ['&' operand] | '(' side ')'
 *     operand     item | dur | tid | NUMBER | TIME | STRING | CHARACTER | true | false | NULL
 */
#pragma once

#include "base/error.h"
#include "model/spec.h"

/**
 * Reads a condition from `text` at the offset `*at`, and moves `*at` past it and the blanks after
 * it. After a failure, `*at` is the offset of the fault.
 */
MUST_USE struct error *condition_parse(const char *text, size_t *at, struct condition **out);
void condition_free(struct condition *condition);
DEFINE_AUTO(condition)

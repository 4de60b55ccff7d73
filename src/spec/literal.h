/* The numbers, times, strings and characters in a condition. */
#pragma once

#include "base/error.h"
#include "model/spec.h"

bool literal_starts(const char *text);

/**
 * Reads the literal at the offset `*at` and moves `*at` past it, or to the fault. The caller frees
 * `out->string` either way.
 */
MUST_USE struct error *literal_parse(const char *text, size_t *at, struct operand *out);

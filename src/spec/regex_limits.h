/*
 * regcomp unrolls repeats, and needs exponential time for back-references and for runs of parts
 * that can match nothing; and it runs in a tracer that holds a target.
 */
#pragma once

/** Why the extended regex must not be compiled, or NULL if it is tame. It need not be valid. */
const char *regex_excess(const char *regex);

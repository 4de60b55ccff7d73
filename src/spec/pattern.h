/*
 * Patterns for functions. A pattern is first an exact name, looked for in the modules that
 * pattern_covers(..., false) allows. Only if no function has that name, and the pattern has a
 * wildcard, does the wildcard apply, in the modules that pattern_covers(..., true) allows.
 */
#pragma once

#include "base/error.h"
#include "model/command.h"
#include "model/spec.h"

enum {
    PATTERN_MAX_LENGTH = 2048
};

/** `module` is what followed the '@', or NULL. On failure `out` holds nothing. */
MUST_USE struct error *pattern_parse(const char *name, const char *module, enum match_style style,
                                     struct pattern *out);
void pattern_free(struct pattern *pattern);

/** Whether to look in a module, given its base name. For SCOPE_PLT, look at its imports. */
bool pattern_covers(const struct pattern *pattern, const char *module, bool is_executable,
                    bool as_wildcard);

/** Whether the name fits the pattern's wildcard; false if it has none. */
bool pattern_fits(const struct pattern *pattern, const char *function);

/**
 * For -L: whether `file` is the source path, its tail after a '/', a directory in it, or a glob.
 */
bool location_matches(const char *file, const char *source_path);

/**
 * Whether the -L options let a function through. The last that matches wins. `path` may be NULL.
 */
bool sources_allow(const struct source_filter *filters, size_t count, const char *path);

/* Definitions as both forms store them, which is as JSON, and the set that a reader has met. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "model/event.h"

/**
 * Appends all of the definition but its id. If its types are too large for a reader, it puts a
 * stand-in for each and returns false: its values must then be stored as VALUE_TOO_LARGE.
 */
bool definition_put_json(struct buffer *out, const struct definition *definition);

/** Zeroed is empty. Equal texts share one definition, also across sessions; ids count from 0. */
struct catalog {
    struct map by_hash;
    VEC(const struct definition *) definitions; /* by id */
    struct arena arena;
};

/** NULL if the text is malformed or past a limit. The result lives as long as the catalog. */
const struct definition *catalog_intern(struct catalog *catalog, struct bytes json);

/** NULL unless the text has been interned. */
const struct definition *catalog_find(const struct catalog *catalog, struct bytes json);
void catalog_free(struct catalog *catalog);

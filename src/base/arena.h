/* Many small objects with one lifetime. Zeroed is empty. */
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_block *newest;
    size_t used, size; /* of the newest block */
};

/** Zeroed, and aligned for any type. */
RETURNS_NONNULL void *arena_alloc(struct arena *arena, size_t size);
RETURNS_NONNULL void *arena_copy(struct arena *arena, const void *data, size_t size);
RETURNS_NONNULL char *arena_strndup(struct arena *arena, const char *text, size_t most);
RETURNS_NONNULL char *arena_strdup(struct arena *arena, const char *text);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

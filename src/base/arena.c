#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

enum {
    FIRST_BLOCK = 512,
    LARGEST_BLOCK = 64 << 10,
};

struct arena_block {
    struct arena_block *older;
    alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (!arena->newest || size > arena->size - arena->used) {
        size_t room = arena->newest ? arena->size * 2 : FIRST_BLOCK;
        room = room > LARGEST_BLOCK ? LARGEST_BLOCK : room;
        room = room < size ? size : room;
        struct arena_block *block = xcalloc(1, sizeof *block + room);
        block->older = arena->newest;
        *arena = (struct arena){block, 0, room};
    }
    arena->used += size;
    return arena->newest->data + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t most)
{
    size_t len = strnlen(text, most);
    return memcpy(arena_alloc(arena, len + 1), text, len);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_free(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    *arena = (struct arena){0};
}

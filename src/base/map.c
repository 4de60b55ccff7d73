/* Open addressing with linear probing, at most half full; removal shifts entries back. */
#include "base/map.h"

#include "base/alloc.h"

static size_t home_of(const struct map *map, uint64_t key)
{
    return (key * 0x9e3779b97f4a7c15U) >> (64 - __builtin_ctzl(map->cap));
}

static struct map_entry *entry_for(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->cap - 1);
    return &map->entries[at];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->cap = old.cap ? old.cap * 2 : 8;
    map->entries = xcalloc(map->cap, sizeof *map->entries);
    map_foreach(entry, &old)
        *entry_for(map, entry->key) = *entry;
    free(old.entries);
}

void map_reserve(struct map *map, size_t count)
{
    while (map->cap < 2 * count)
        grow(map);
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->len ? entry_for(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
    if (map->len * 2 >= map->cap)
        grow(map);
    struct map_entry *entry = entry_for(map, key);
    map->len += !entry->value;
    *entry = (struct map_entry){key, value};
}

void *map_remove(struct map *map, uint64_t key)
{
    void *value = map_get(map, key);
    if (!value)
        return NULL;
    size_t mask = map->cap - 1;
    size_t hole = entry_for(map, key) - map->entries;
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        size_t displacement = (at - home_of(map, map->entries[at].key)) & mask;
        if (displacement >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = NULL;
    map->len--;
    return value;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

uint64_t map_hash(const void *data, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3U;
    return hash;
}

struct map_entry *map_next_(const struct map *map, struct map_entry *after)
{
    for (size_t at = after ? (size_t)(after - map->entries) + 1 : 0; at < map->cap; at++)
        if (map->entries[at].value)
            return &map->entries[at];
    return NULL;
}

/* The one hash map: 64-bit keys to non-NULL pointers, which it does not own. Zeroed is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

struct map {
    struct map_entry *entries;
    size_t len, cap;
};

/** NULL if the key is absent. */
void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);

/** Returns the value that was there, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/** Before copying another map: in its order, keys would crowd at one end of a smaller table. */
void map_reserve(struct map *map, size_t count);

void map_free(struct map *map);

/** A key for some bytes. Different bytes can share one, so chain or compare the values. */
uint64_t map_hash(const void *data, size_t size);

/** Visits each `struct map_entry *`, in no order. The body must not add or remove keys. */
#define map_foreach(entry, map)                                     \
    for (struct map_entry *entry = map_next_((map), NULL); (entry); \
         (entry) = map_next_((map), entry))

struct map_entry *map_next_(const struct map *map, struct map_entry *after);

/* The map and the vector, against plain arrays. */
#include "check.h"

#include "base/map.h"

enum {
    KEYS = 300
};

static void check_map_holds(const struct map *map, const uint64_t keys[KEYS], void *values[KEYS])
{
    size_t present = 0;
    for (size_t i = 0; i < KEYS; i++) {
        CHECK(map_get(map, keys[i]) == values[i]);
        present += values[i] != NULL;
    }
    CHECK_EQ(map->len, present);
    map_foreach(entry, map) {
        CHECK(map_get(map, entry->key) == entry->value);
        present--;
    }
    CHECK_EQ(present, 0);
}

TEST(map_agrees_with_an_array)
{
    static char things[16];
    for (unsigned shift = 0; shift <= 54; shift += 6) {
        uint64_t keys[KEYS];
        void *values[KEYS] = {0};
        for (uint64_t i = 0; i < KEYS; i++)
            keys[i] = i << shift;
        SCOPED(map) struct map map = {0};
        for (int round = 0; round < 2000; round++) {
            size_t at = check_below(1 + round % KEYS);
            if (check_below(5) < 2) {
                CHECK(map_remove(&map, keys[at]) == TAKE(values[at]));
            } else {
                values[at] = &things[check_below(sizeof things)];
                map_put(&map, keys[at], values[at]);
            }
            if (round % 7 == 0)
                check_map_holds(&map, keys, values);
        }
    }
}

TEST(an_empty_map_has_nothing)
{
    struct map map = {0};
    CHECK(!map_get(&map, 0));
    CHECK(!map_remove(&map, 0));
    map_foreach(entry, &map)
        FAIL("visited key %" PRIu64, entry->key);
}

TEST(vector_agrees_with_an_array)
{
    VEC(int) vec = {0};
    int model[2000];
    size_t len = 0;
    for (int round = 0; round < (int)COUNT(model); round++) {
        size_t at = check_below(len + 1);
        if (at < len && check_below(3) == 0) {
            if (round % 2)
                vec_remove(&vec, at);
            else
                vec_remove_value(&vec, model[at]);
            for (len--; at < len; at++)
                model[at] = model[at + 1];
        } else {
            vec_insert(&vec, at, round);
            for (size_t i = len++; i > at; i--)
                model[i] = model[i - 1];
            model[at] = round;
        }
        CHECK_EQ(vec.len, len);
        CHECK(!len || memcmp(vec.items, model, len * sizeof *model) == 0);
    }
    while (len)
        CHECK_EQ(vec_pop(&vec), model[--len]);
    vec_free(&vec);
}

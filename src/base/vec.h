/* The one growable array. A zeroed VEC is empty; growing it moves its items. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>
#include <string.h>

#define VEC(type)        \
    struct {             \
        type *items;     \
        size_t len, cap; \
    }

/** Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                             \
    ((vec)->cap - (vec)->len < (size_t)(extra)                                              \
         ? (void)((vec)->items = vec_grow_((vec)->items, &(vec)->cap, (vec)->len + (extra), \
                                           sizeof(__typeof__(*(vec)->items))))              \
         : (void)0)

#define vec_push(vec, ...) (vec_reserve(vec, 1), (void)((vec)->items[(vec)->len++] = (__VA_ARGS__)))
#define vec_pop(vec) ((vec)->items[--(vec)->len])
#define vec_last(vec) ((vec)->items[(vec)->len - 1])

/** Appends all the items of another vector. */
#define vec_append(vec, from)                               \
    do {                                                    \
        vec_reserve(vec, (from)->len);                      \
        for (size_t i_ = 0; i_ < (from)->len; i_++)         \
            (vec)->items[(vec)->len++] = (from)->items[i_]; \
    } while (0)

/** For a vector that was copied by assignment: gives it items of its own. */
#define vec_unshare(vec)                                                                           \
    ((vec)->cap = (vec)->len,                                                                      \
     (void)((vec)->items =                                                                         \
                (vec)->len ? xmemdup((vec)->items, (vec)->len * sizeof(__typeof__(*(vec)->items))) \
                           : NULL))

/** Inserts before `index`, keeping the order. */
#define vec_insert(vec, index, ...)                                        \
    do {                                                                   \
        size_t at_ = (index);                                              \
        vec_reserve(vec, 1);                                               \
        memmove((vec)->items + at_ + 1, (vec)->items + at_,                \
                ((vec)->len++ - at_) * sizeof(__typeof__(*(vec)->items))); \
        (vec)->items[at_] = (__VA_ARGS__);                                 \
    } while (0)

/** Removes the item at `index`, keeping the order. */
#define vec_remove(vec, index)                                             \
    do {                                                                   \
        size_t at_ = (index);                                              \
        memmove((vec)->items + at_, (vec)->items + at_ + 1,                \
                (--(vec)->len - at_) * sizeof(__typeof__(*(vec)->items))); \
    } while (0)

/** Removes the last item equal to the scalar `value`, if there is one. */
#define vec_remove_value(vec, value)            \
    do {                                        \
        for (size_t i_ = (vec)->len; i_-- > 0;) \
            if ((vec)->items[i_] == (value)) {  \
                vec_remove(vec, i_);            \
                break;                          \
            }                                   \
    } while (0)

/** `item` points at each element in turn. The body must not grow or shrink the vector. */
#define vec_foreach(item, vec) \
    for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

#define vec_sort(vec, compare)                                                                \
    ((vec)->len ? qsort((vec)->items, (vec)->len, sizeof(__typeof__(*(vec)->items)), compare) \
                : (void)0)

/**
 * A binary search of `count` sorted things: the first `index` for which `is_before`, an expression
 * of it, is false, or else `count`.
 */
#define bisect(index, count, is_before)               \
    ({                                                \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t index = low_ + (high_ - low_) / 2; \
            if (is_before)                            \
                low_ = (index) + 1;                   \
            else                                      \
                high_ = (index);                      \
        }                                             \
        low_;                                         \
    })

/** For vec_sort and qsort. */
static inline int vec_compare_u64(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->len = (vec)->cap = 0))

static inline RETURNS_NONNULL void *vec_grow_(void *items, size_t *cap, size_t need, size_t size)
{
    size_t doubled = *cap ? *cap * 2 : 4;
    *cap = doubled > need ? doubled : need;
    return xrealloc(items, *cap, size);
}

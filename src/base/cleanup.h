/* Scope-bound ownership, and the attributes that the whole tree uses. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define MUST_USE __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/** Lets `AUTO(name) struct name *x` call name_free(x), unless NULL, when x leaves scope. */
#define DEFINE_AUTO(name)                                \
    static inline void name##_auto_(struct name **owner) \
    {                                                    \
        if (*owner)                                      \
            name##_free(*owner);                         \
    }
#define AUTO(name) __attribute__((cleanup(name##_auto_)))

/** For a struct held by value: `SCOPED(buffer) struct buffer b = {0}` calls buffer_free(&b). */
#define SCOPED(name) __attribute__((cleanup(name##_free)))

#define AUTO_FREE __attribute__((cleanup(auto_free_)))
#define AUTO_FD __attribute__((cleanup(auto_close_)))

/** Moves a pointer out of its owner, which is left NULL. */
#define TAKE(owner)                         \
    ({                                      \
        __typeof__(owner) taken_ = (owner); \
        (owner) = NULL;                     \
        taken_;                             \
    })

/** Moves a descriptor out of its owner, which is left -1. */
#define TAKE_FD(owner)        \
    ({                        \
        int taken_ = (owner); \
        (owner) = -1;         \
        taken_;               \
    })

static inline void auto_free_(void *owner)
{
    free(*(void **)owner);
}

static inline void auto_close_(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

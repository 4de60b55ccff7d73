/* Sessions are the directories BASE.1, BASE.2, ... */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct session_numbers {
    uint64_t *items;
    size_t len, cap;
};

static inline void session_numbers_free(struct session_numbers *numbers)
{
    vec_free(numbers);
}

/** Every N for which BASE.N exists, in rising order. */
struct session_numbers base_list(const char *base);

/** "BASE.N", to be freed. */
char *base_session(const char *base, uint64_t number);

/** Whether the directory holds any of a session's files. */
bool path_is_session(const char *path);

/** Whether the file is one of a session's own. */
bool path_is_in_session(const char *path);

/** The session that a user means by `name`: that directory, or else the newest of that base. */
MUST_USE struct error *session_find(const char *name, char **path);

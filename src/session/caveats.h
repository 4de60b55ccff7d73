/* Telling the user where an optimiser has left events that do not match the source's calls. */
#pragma once

#include "debuginfo/functions.h"

/** What is to be said of the functions that one change has added. Zeroed is empty. */
struct caveats {
    const struct function *copy; /* the first that is inlined in optimised code */
    bool has_other_copies;       /* of another function */
    const struct function *merged;
    size_t merged_count; /* of those that a wildcard chose */
};

/** Says at once that a function which was asked for by name is merged. */
void caveats_add(struct caveats *caveats, const struct function *function, bool is_named);

/** Says the rest, in a line for each kind. */
void caveats_say(const struct caveats *caveats);

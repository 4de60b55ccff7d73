/* Making the stubs for patches whose duties have changed. Nothing leads to them yet. */
#pragma once

#include "engine/jump/positions.h"

/**
 * Gives each dirty patch its `drafts`, among which are those of its stubs that stay. Posts give up
 * the duties for which there is no safe place. The space is held.
 */
void drafts_make(struct space *space, const struct positions *positions);

static inline bool stubs_include(const stub_list *stubs, const struct stub *stub)
{
    vec_foreach(each, stubs)
        if (*each == stub)
            return true;
    return false;
}

/* What binding a guard leaves for its verdicts. */
#pragma once

#include "filter/guard.h"

/** Where one of the condition's items is among an event's values. */
struct place {
    bool at_exit;
    size_t index;
    const struct type *type;
    bool is_variant; /* `type` is that of the item's first member, which names its variant */
};

_Static_assert(CONDITION_MAX_TESTS <= 128, "each needs a bit of void_tests");

struct guard {
    const struct condition *condition;
    const struct definition *definition;
    bool needs_exit;
    unsigned __int128 void_tests; /* a bit for each comparison that cannot apply */
    struct place places[];
};

/** What `name` means beside an item of `type`, or NULL. Valid until the thread's next call. */
const struct enumerator *guard_enumerator(const struct type *type, struct bytes name);

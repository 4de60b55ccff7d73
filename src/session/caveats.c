#include "session/caveats.h"

#include "base/say.h"

void caveats_add(struct caveats *caveats, const struct function *function, bool is_named)
{
    if (function_is_optimised_copy(function)) {
        caveats->copy = caveats->copy ?: function;
        caveats->has_other_copies |= strcmp(function_name(caveats->copy, NAME_SIMPLE),
                                            function_name(function, NAME_SIMPLE)) != 0;
    }
    const char *other = function_merged_with(function);
    if (other && is_named)
        say("%s was merged with %s, which has the same code; it shows the calls of both",
            function_name(function, NAME_FULL), other);
    else if (other && !caveats->merged_count++)
        caveats->merged = function;
}

void caveats_say(const struct caveats *caveats)
{
    if (caveats->copy)
        say("%s %s inlined in optimised code, which can unroll or move a copy; inline events are "
            "not a count of calls",
            function_name(caveats->copy, NAME_SIMPLE),
            caveats->has_other_copies ? "and others are" : "is");
    if (caveats->merged)
        say("%s was merged with %s, which has the same code; it shows the calls of both (functions "
            "like this: %zu)",
            function_name(caveats->merged, NAME_FULL), function_merged_with(caveats->merged),
            caveats->merged_count);
}

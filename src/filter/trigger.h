/*
 * When the triggers that steer a recording fire. This stands apart from the filter because it goes
 * on while nothing is recorded.
 */
#pragma once

#include "base/map.h"
#include "filter/policy.h"

/** The entry values of open calls whose conditions wait for the exit. Zeroed is empty. */
struct triggers {
    struct map tracks;
};

/**
 * The ACTIONS_CONTROL that an enter, inline or exit event sets off. A clause fires once a call: at
 * the exit if its condition reads dur, retval or errno, and otherwise at the entry. Both events of
 * a call must come with the same policy, which can be skipped if it has none of those actions.
 */
unsigned triggers_fire(struct triggers *triggers, const struct policy *policy,
                       const struct event *event);

/** Forgets every open call, and leaves it empty. */
void triggers_free(struct triggers *triggers);

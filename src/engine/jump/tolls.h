/* What stubs cost a thread and leave no record of: rejected calls, dropped calls, and waits. */
#pragma once

#include "engine/jump/state.h"

/** Charges the budget for those since the last time. Before any recipe of the space is freed. */
void tolls_collect(const struct space *space);

/** The same, for one lane that is in use. */
void tolls_collect_lane(struct lane *lane);

/* Work that needs a hold, and so waits until no stop is being served. */
#pragma once

#include "engine/state.h"

/** Arms and leaves the spaces that ask for it, and frees those that have no process. */
void chores_do(struct engine *engine);

/** The same, and settles the probes, until neither leaves work for the other. */
void chores_settle(struct engine *engine);

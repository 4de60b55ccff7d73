/* Clearing away what a killed ptracer has left in a process. */
#pragma once

#include "engine/state.h"

/** The space must be held, and is afterwards. Threads can run for a moment in between. */
MUST_USE struct error *leftovers_clear(struct space *space);

/* Letting go of an address space, with nothing left in it. */
#pragma once

#include "engine/state.h"

/**
 * Open calls end as `cut`. Whatever fails, it does all that it can, and the space has no process.
 */
MUST_USE struct error *space_leave(struct space *space);

/** The same, saying what could not be undone. */
void space_leave_saying(struct space *space);

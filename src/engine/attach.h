/* Taking hold of processes, and making an address space ready for probes. */
#pragma once

#include "engine/state.h"

/** Arms a space that an exec or a fork has made. If that fails, says why and lets it go. */
void space_arm_or_leave(struct space *space);

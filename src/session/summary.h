/* What the user is told about a base when the tracer ends. */
#pragma once

#include "session/recording.h"

/** The patterns that never matched, and the functions that could not be traced. */
void summary_say_gaps(const struct recording *recording);

void summary_say_written(const struct recording *recording, enum summary summary);

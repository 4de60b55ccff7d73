/* What the user is told about a base, mostly when the tracer ends. */
#pragma once

#include "session/recording.h"

/** Once, and only if no pattern is pending. */
void summary_say_if_nothing_is_traced(struct recording *recording);

/** The patterns that never matched, and the functions that could not be traced. */
void summary_say_gaps(struct recording *recording);

void summary_say_written(struct recording *recording, enum summary summary);

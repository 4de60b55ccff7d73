/* --status. */
#pragma once

#include "session/state.h"

/** `addressed` is the base that the top-level "base", "open" and "paused" speak of. */
void status_write_json(const struct tracer *tracer, struct recording *addressed,
                       struct buffer *out);

void status_write_text(const struct tracer *tracer, struct buffer *out);

/* `ptracer graph`: calls summed by their path. */
#pragma once

#include "analysis/reading.h"

void graph_write(struct reading *reading, struct output *output);

/** The paths that lead to some functions: by recorded backtraces, or else by the traced calls. */
void graph_write_callers(struct reading *reading, const struct pattern *pattern,
                         struct output *output);

/* What the prompt shows of the tracer's last status. */
#pragma once

#include "cli/repl/link.h"

void listing_print_sessions(const struct link *link);

/** Those of the addressed base whose names hold `part`, the busiest first. */
void listing_print_probes(const struct link *link, const char *part);

/** Such as "4242 ptracer.data.2 recording> ". */
char *listing_prompt(const struct link *link);

/* `ptracer info`: what a session is, and which sessions there are. */
#pragma once

#include "analysis/reading.h"

/** Describes a reading of one session. */
void info_write(struct reading *reading, bool as_json, struct output *output);

/** One line for each session of the bases, without reading their events. */
MUST_USE struct error *info_list(char *const *bases, size_t count, bool as_json,
                                 struct output *output);

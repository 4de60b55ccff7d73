/* `ptracer replay`: every call, as an indented tree. */
#pragma once

#include "analysis/reading.h"
#include "formats/text/view.h"

/** With `by_thread`, each thread's and each coroutine's calls come apart from the others'. */
MUST_USE struct error *replay_write(struct reading *reading, struct view_options options,
                                    bool by_thread, struct output *output);

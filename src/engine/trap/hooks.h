/* Finding the places where the engine keeps sites for its own books. */
#pragma once

#include "engine/state.h"

/** Searches the image, unless that has been done. It needs no process, so it can come early. */
void hooks_prepare(struct engine *engine, struct image *image);

/** Arms the hooks of modules that are new to the space, in their turns. Failures are warned of. */
void hooks_place(struct space *space, const struct module *modules, size_t count);

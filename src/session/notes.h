/* What a session is told besides its events, so that it stands alone. */
#pragma once

#include "formats/store/writer.h"
#include "session/watch_list.h"

/** All that is known now: for a session that has just been created. */
void notes_write_all(struct store *store, const struct targets *targets,
                     const struct spec_set *spec, const struct watch_list *watches);

void notes_write_image(struct store *store, const struct image *image);

/** Its probe, and why calls of it were missed, if any were. */
void notes_write_watch(struct store *store, const struct watch *watch);

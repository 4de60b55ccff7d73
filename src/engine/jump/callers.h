/* The places that a post's calls return to, which are tapped when its own exits cannot be. */
#pragma once

#include "engine/jump/state.h"

/** Taps the callers that the post's module shows, unless too many functions are traced. */
void callers_tap_known(struct space *space, struct post *post);

/** Once the stubs are laid: puts the tapped callers in the stubs' table. */
void callers_list(struct space *space, struct post *post);

/** No stub can be laid at this caller of the post, so its calls stop from now on. */
void callers_refuse(struct space *space, struct post *post, remote_addr address);

/** A call has stopped at the post's entry, and will return to `address`. */
void callers_meet(struct space *space, struct post *post, remote_addr address);

/** Empties the stubs' table of callers. Each that has a tap is listed again when it next calls. */
void callers_unlist_all(const struct memory *memory, remote_addr tables);

void callers_forget_code(struct space *space, struct post *post, struct span span);

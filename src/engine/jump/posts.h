/* Which entries are logged, and which taps each of them needs. */
#pragma once

#include "engine/jump/state.h"

/** Brings the posts and their duties up to date with the uses. */
void posts_review(struct space *space);

/** No stub can carry out the duty: its post does without it, or goes back to a trap. */
void posts_give_up(struct space *space, struct duty duty, const char *reason);

/** Makes the posts that have changed traps again, when their stubs cannot be laid at all. */
void posts_refuse_changed(struct space *space, const char *reason);

/** Once the stubs are laid: marks the uses, arms what is not logged, and sees to open calls. */
void posts_settle(struct space *space);

/** Fills in the speakers, if that has not been done. */
void posts_choose_speakers(struct jump *jump);

void posts_forget_code(struct space *space, struct span span);
void posts_inherit(struct jump *jump, const struct jump *parent);
void posts_forget(struct jump *jump);

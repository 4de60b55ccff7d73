/* The functions whose code has duties, and what is known of that code. */
#pragma once

#include "engine/jump/state.h"

/** The patch whose code holds `address`, or NULL. */
struct patch *patches_find(const struct jump *jump, remote_addr address);

/** Finds or makes it. If the code there cannot be patched, gives NULL and the reason. */
struct patch *patches_get(struct space *space, remote_addr address, const char **reason);

/** Appends up to `most` return addresses of direct calls of a function, as the file has them. */
void patches_callers(struct space *space, remote_addr function, size_t most, file_addrs *out);

/** The duty's patch must exist. */
void patches_add_duty(struct space *space, struct duty duty);
void patches_remove_duty(struct space *space, struct duty duty);

/** Its stubs are to be planned again. */
void patches_touch(struct jump *jump, struct patch *patch);

/** The stub whose window holds `address`, or NULL. */
struct stub *patches_stub(const struct jump *jump, remote_addr address);

/** Forgets the patches in `span`, without writing there. Their stubs become orphans. */
void patches_forget(struct jump *jump, struct span span);

/** For a held space, all of whose forks have therefore been seen. */
void patches_drop_orphans(struct space *space);

void patches_inherit(struct jump *jump, const struct jump *parent);

void texts_free(struct jump_engine *jumps);

/* The memory that stubs are in. */
#pragma once

#include "engine/jump/state.h"

/** Finds or maps an arena within reach of `near` that has room for any stub. The space is held. */
MUST_USE struct error *arena_for(struct space *space, struct span near, struct stub_arena **out);

/** Where arena_add would put a stub of that size. */
remote_addr arena_place(const struct stub_arena *arena, size_t size);

/** Takes over one use of the stub, which must have been made for its arena_place. */
void arena_add(struct stub_arena *arena, struct stub *stub);

/** Frees the stub's block, and gives up the arena's use of it. */
void arenas_remove(struct space *space, struct stub *stub);

/** Each gives NULL if there is none at the address. */
struct stub_arena *arenas_find(const struct jump *jump, remote_addr address);
struct block *arenas_block(const struct jump *jump, remote_addr address);

void arenas_inherit(struct jump *jump, const struct jump *parent);
void arenas_forget(struct engine *engine, struct jump *jump);

/** A stub over a copy of `bytes`, with one user. */
struct stub *stub_new(remote_addr at, struct bytes bytes);

/** What sends the stub's window to it. Returns 1 or 2, the count. */
size_t stub_overlays(const struct stub *stub, struct overlay out[2]);

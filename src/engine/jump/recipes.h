/* From probes to taps, and to the recipes by which their records are read. */
#pragma once

#include "engine/jump/state.h"

/** Made on first use. */
const struct logging *logging_of(struct probe *probe);

/** Changes when an address that the post's stubs have built in does. */
uint64_t post_addresses_hash(struct space *space, const struct post *post);

/** The taps for one stub, and all that they point to. Zeroed is empty. */
struct taps {
    VEC(struct tap) list;
    VEC(struct recipe *) recipes;
    VEC(void *) memory;
};

/** Adds the tap that carries out duties of one address and kind. False if it would log too much. */
bool taps_add(struct space *space, struct taps *taps, const struct duty *duties, size_t count);

/** Frees the recipes too, unless they have been taken out. */
void taps_free(struct engine *engine, struct taps *taps);

/** NULL if no tap has this id. */
static inline const struct recipe *recipe_find(const struct jump_engine *jumps, uint32_t id)
{
    return id < jumps->recipes.len ? jumps->recipes.items[id] : NULL;
}

void recipe_free(struct engine *engine, struct recipe *recipe);

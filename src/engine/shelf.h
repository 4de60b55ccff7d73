/* Every image that any process has loaded, each opened once, with what the engine knows of it. */
#pragma once

#include "engine/trap/sites.h"

/** Where a hook goes, by the file's addresses. */
struct hook_place {
    enum hook hook;
    file_addr address;
    int wait_number; /* as in a site */
    file_addr wait_end;
    enum turn turn;
};

struct shelved {
    struct image *image;
    bool is_runtime; /* it makes its own system calls: a C library, a loader, a static program */
    VEC(struct probe *) probes; /* in the order in which they were added */

    /* Each is found on first use. */
    bool has_hooks, has_slot_uses;
    bool knows_cancelling, cancels;
    VEC(struct hook_place) hooks;
    code_matches slot_uses;
};

/**
 * The image of the file behind an executable mapping, or NULL if it is no ELF file for this
 * machine. The listener is told of a new one.
 */
struct shelved *shelf_open(struct space *space, const struct maps *maps,
                           const struct mapping *mapping);

struct shelved *shelf_entry(const struct engine *engine, const struct image *image);

/** Whether the image calls pthread_cancel, as far as its symbols tell. */
bool shelf_cancels_threads(const struct engine *engine, const struct image *image);

void shelf_free(struct engine *engine);

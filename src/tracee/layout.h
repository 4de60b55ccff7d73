/* Which ELF files an address space has loaded, and where. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "model/address.h"

#include <stdbool.h>
#include <sys/types.h>

struct image;

/** One loaded copy of an image. */
struct module {
    struct image *image;
    remote_addr bias; /* added to the image's addresses */
    struct span span; /* all of its segments */
    struct span text; /* its executable ones */
    uint64_t inode;   /* as the mappings give it */
    uint64_t placed;  /* for the engine: the newest probe that it has put here */
};

struct layout {
    VEC(struct module) modules; /* in order of address */
    uint64_t generation;        /* new, and unique in the tracer, after each change of modules */
};

/** NULL if no module is there. Borrowed until the layout changes. */
const struct module *layout_find(const struct layout *layout, remote_addr address);

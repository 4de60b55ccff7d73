/* The mappings of an address space, as /proc lists them. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "model/address.h"

#include <sys/types.h>

struct mapping {
    struct span span;
    uint64_t offset;
    uint64_t inode; /* 0 for anonymous memory */
    bool writable, executable, shared;
    bool deleted;
    const char *path; /* or "[stack]" and the like, or "" */
};

/** Zeroed is empty. */
struct maps {
    VEC(struct mapping) list; /* in order of address */
    struct buffer text;
};

/** Replaces the contents. A thread that has ended has no mappings. */
MUST_USE struct error *maps_read(pid_t tid, struct maps *maps);
void maps_free(struct maps *maps);

/** Each gives NULL if there is none. */
const struct mapping *maps_find(const struct maps *maps, remote_addr address);
const struct mapping *maps_named(const struct maps *maps, const char *path);

/**
 * The start of `size` free bytes, with a free page on each side, that lie within `reach` of all of
 * `near` and are out of the way of the stack and, if possible, of the heap. 0 if there are none.
 */
remote_addr maps_find_gap(const struct maps *maps, struct span near, uint64_t reach, uint64_t size);

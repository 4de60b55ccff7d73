/* Changes to a target's code, gathered so that each page takes one write and is never half done. */
#pragma once

#include "base/map.h"
#include "tracee/memory.h"

/** Nothing else may change the pages between the first look at them and its flush. */
struct edits {
    const struct memory *memory;
    struct map pages;
};

/** The code as it will be. False if it is not mapped. */
bool edits_read(struct edits *edits, remote_addr from, void *into, size_t size);

/** Does nothing where nothing is mapped. */
void edits_write(struct edits *edits, remote_addr to, const void *data, size_t size);

/** Writes the changes and forgets them. */
MUST_USE struct error *edits_flush(struct edits *edits);

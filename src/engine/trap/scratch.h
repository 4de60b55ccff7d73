/* The scratch pages of a space, and the slots in them from which displaced instructions run. */
#pragma once

#include "engine/trap/sites.h"

/** Maps `size` read-only, executable bytes within reach of `near`. */
MUST_USE struct error *scratch_map_near(struct space *space, struct span near, size_t size,
                                        remote_addr *out);

/** Makes sure of an arena within reach of the module. */
MUST_USE struct error *scratch_cover(struct space *space, const struct module *module);

/** Gives the site a slot, if that can be done. */
void scratch_assign(struct space *space, struct site *site);
void scratch_release(struct space *space, struct site *site);

/** Whether `address` is in an arena. */
bool scratch_holds(const struct space *space, remote_addr address);

/**
 * If the stopped thread is in a slot, moves it to the same state in the program's own code. Returns
 * the site if the instruction has yet to run, so that the thread will hit it again.
 */
const struct site *scratch_evacuate(struct thread *thread);

/** No thread may be in them, or come to them. */
MUST_USE struct error *scratch_unmap(struct space *space);

/** Forgets the arenas, without touching the process. */
void scratch_forget(struct space *space);

/** Copies the arenas that a forked child has, with no sites; scratch_adopt adds each of those. */
void scratch_inherit(struct space *space, const struct space *parent, uint64_t since);
void scratch_adopt(struct space *space, struct site *site, bool rewrite);

/*
 * Memory that a target shares with the tracer: a beacon, and rings. It is mapped only while the
 * space is held, since that takes a descriptor of the target's for a moment.
 */
#pragma once

#include "engine/jump/state.h"

/** How /proc names the files behind it. */
#define SHARED_NAME "ptracer-jump"
#define SHARED_PATH "/memfd:" SHARED_NAME

/** Maps the beacon and the tables, unless the space has them. */
MUST_USE struct error *shared_equip(struct space *space);

/** Gives a ring to each held thread that wants one and may have one. The error tells of the others.
 */
MUST_USE struct error *shared_give_rings(struct space *space);

/** Makes the held threads forget their rings. They keep their lanes. */
void shared_deny_rings(struct space *space);

MUST_USE struct error *shared_unmap(struct space *space);
void shared_forget(struct jump *jump);

MUST_USE struct error *space_unmap(struct space *space, struct span span);

/* Writing jumps into a held space's code, in such an order that the tracer may die at any step. */
#pragma once

#include "engine/jump/edits.h"
#include "engine/jump/positions.h"

/** Replaces the stubs of each drafted patch by its drafts. The rings must have been drained. */
MUST_USE struct error *laying_commit(struct space *space, struct positions *positions);

/** Puts back what the stub's jumps cover, wherever they still are. */
void laying_erase(struct edits *edits, const struct stub *stub);

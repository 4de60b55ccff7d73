/*
 * A hold spares threads whose timeouts a stop could change. Jumps must not change under one that
 * wakes, so each sleeps behind a fence: a breakpoint just after its system call.
 */
#pragma once

#include "engine/jump/state.h"

/** For a space that is held and armed. Threads that cannot be fenced in are held too. */
MUST_USE struct error *fences_raise(struct space *space);

/** After any fences_raise. */
void fences_lower(struct space *space);

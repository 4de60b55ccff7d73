/*
 * Marks tell an exit that a sieve has rejected its entry. They are found by a hash of the frame,
 * and when another frame takes a mark's place the worst is an exit that the tracer ignores. A frame
 * that was accepted, and is rejected after a tail call, still needs its exit: so a tap that
 * `can_reenter` marks no rejection where such a frame may be open. All of these use %rax and %rdx.
 */
#pragma once

#include "arch/x86_64/jump_emit.h"

/** Such a tap lets a rejected call by without finding the ring. Its body is a detour. */
bool x86_has_shortcut(const struct tap *tap);

/** Goes on if the call is rejected and marked, and else to `body`. */
void x86_emit_shortcut(struct emitter *emitter, const struct tap *tap, struct label *body);

void x86_emit_mark_accepted(struct emitter *emitter, const struct tap *tap);

/** Counts the rejection in the ring, too. Uses %rbx. */
void x86_emit_mark_rejected(struct emitter *emitter, const struct tap *tap, struct label *unmarked);

/** For an exit that is to be logged. %rdx must be as the shortcut has left it. */
void x86_emit_unmark(struct emitter *emitter, const struct tap *tap);

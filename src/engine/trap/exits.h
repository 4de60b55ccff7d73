/*
 * How the return of a call is seen. Usually that is a site at its return address. Where that is
 * not code that we may patch, or other functions return there too often, it is a cover: sites on
 * the callee's own returns, and on those of whatever it goes on to by a tail call.
 */
#pragma once

#include "engine/calls.h"

/** Sees to the return of a call that has just been opened. */
void exits_watch(struct space *space, struct call *call);

/** Lets go of what the call has. Sites stay armed until one is hit for nothing. */
void exits_release(struct call *call);

/** Whether the call's cover has a site in `span`. */
bool exits_watch_code(const struct call *call, struct span span);

/** The call that has just returned to the site and taken its arguments off the stack, or NULL. */
const struct call *exits_popping_call(struct thread *thread, const struct site *site);

/** A site where calls have returned before was hit, and no call ended. */
void exits_note_stray(struct thread *thread, struct site *site);

/** A thread whose call is covered is about to jump to `target`. */
void exits_follow_jump(struct space *space, struct call *call, remote_addr target);

/** Disarms the covers that no open call uses. */
void covers_relax(struct space *space);

/** No open call may use the covers that have a site in `span`. */
void covers_forget_code(struct space *space, struct span span);
void covers_forget(struct space *space);

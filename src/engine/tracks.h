/* Which stack of calls a frame belongs to. */
#pragma once

#include "engine/state.h"

/** Where a frame is. On one track, a deeper frame has a lower `height`. */
struct place {
    struct track *track;
    uint64_t key; /* unique in the process, and the same when Go has moved the stack */
    uint64_t height;
    bool alternate; /* on the signal stack, whose calls nest in those that the signal interrupted */
};

/** The key of a frame of the thread, whose `regs` are read only if the space has Go code. */
uint64_t track_key(const struct thread *thread, remote_addr frame);

struct place track_place(struct thread *thread, remote_addr frame);

/** Learns the bounds of a coroutine's stack. */
void tracks_learn(struct process *process, struct span stack);

/** The child of a fork runs on a copy of its parent thread's stack. The parent needs its `regs`. */
void tracks_inherit(struct thread *child, struct thread *parent);

/** The tracks must have no open call. */
void tracks_free(struct process *process);

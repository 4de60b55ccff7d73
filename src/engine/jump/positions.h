/* Where the threads of a held space stand, and where their signal handlers will return to. */
#pragma once

#include "engine/jump/state.h"

struct position {
    struct thread *thread;
    remote_addr context; /* of a signal frame, of whose `regs` only pc and sp are known; or 0 */
    struct regs regs;
    struct stub_place place; /* once it has been taken out of a stub */
    bool has_moved;
    bool may_be_fault; /* of a signal frame, whose handler may then step over the instruction */
};

struct positions {
    struct position *items;
    size_t len, cap;
};

/** Takes the threads out of scratch slots, and off islands, first. */
void positions_gather(struct space *space, const struct jump *jump, struct positions *out);

/** Puts a stopped thread that is in a scratch slot back, to hit the slot's site again if need be.
 */
void thread_leave_slot(struct thread *thread);

/** Takes a stopped thread to the start of the tap that it is in, or past one that has committed. */
void thread_leave_tap(struct thread *thread);

/** Sends a stopped thread that is halfway through a hop on into its stub. */
void thread_leave_island(const struct jump *jump, struct thread *thread);

/**
 * Takes all out of the stubs whose blocks are leaving, and puts each that is then within a window
 * into that window's stub. False if a signal frame stays where only its thread could leave from.
 */
bool positions_move(struct space *space, const struct jump *jump, struct positions *positions);

/**
 * Changes `regs`, if they are in a stub or a routine, into the program's own. Returns the stub's
 * block; or NULL, having changed nothing.
 */
const struct block *regs_leave_stub(const struct space *space, const struct jump *jump,
                                    struct regs *regs, struct stub_place *out);

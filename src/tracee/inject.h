/* Making a system call in a target, in such a way that the tracer may die at any step. */
#pragma once

#include "tracee/layout.h"
#include "tracee/memory.h"

enum {
    GATE_SIZE = 64,
    INJECT_MAX_DATA = 128
};

/** A few instructions, put where the target has executable bytes that it never runs. */
struct gate {
    remote_addr address; /* 0 while it is not there */
    uint8_t original[GATE_SIZE];
};

/** Where a gate goes if it can, and so where a killed ptracer's would be. 0 if there is no vDSO. */
remote_addr gate_usual_place(const struct layout *layout);

/** It does nothing if the gate is there already. */
MUST_USE struct error *gate_open(const struct memory *memory, const struct layout *layout,
                                 struct gate *gate);
MUST_USE struct error *gate_close(const struct memory *memory, struct gate *gate);

struct injection {
    uint64_t call[7]; /* the number and the arguments */

    /* Copied to the target and back. Bit N of `pointers` makes call[N] an offset in that copy. */
    void *data;
    size_t size;
    unsigned pointers;

    const uint64_t *undo; /* a call that must be allowed too, or NULL */
    long result;          /* out: as the kernel returns it */
};

/**
 * The thread must be in STOP_QUIET or STOP_GROUP with no trap pending, and is left so, as it was. A
 * call that its seccomp filter might not allow is refused, with EPERM as the error's number; the
 * number is ESRCH if the thread has vanished, and ETIMEDOUT if it is frozen.
 */
MUST_USE struct error *inject_syscall(const struct memory *memory, const struct gate *gate,
                                      pid_t tid, struct injection *injection);

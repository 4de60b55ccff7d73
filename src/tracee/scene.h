/* What can be seen of a thread that is stopped at a probe. */
#pragma once

#include "arch/arch.h"
#include "tracee/layout.h"
#include "tracee/memory.h"

/** Valid until the thread resumes. */
struct scene {
    pid_t tid;
    const struct memory *memory;
    const struct layout *layout;
    remote_addr bias; /* of the module that the probe belongs to */

    /*
     * At an entry, the registers as they are on the function's first instruction; at a return, as
     * they are back in the caller; at a point, on its instruction. They can differ from the
     * kernel's copy, so an unwinder starts from these.
     */
    struct regs regs;

    /* For a call caught just before it is made, whose return address is not yet in memory. */
    remote_addr return_address;

    struct fpregs fpregs;
    bool has_fpregs;
};

/** Fetches them on first use. NULL if the thread has vanished. */
const struct fpregs *scene_fpregs(struct scene *scene);

/* The system calls that the engine must see before the kernel does. */
#pragma once

#include "engine/trap/sites.h"

/** Their numbers, for finding the instructions that make them. */
const long *syscalls_hooked(size_t *count);

/** The thread is about to make one of them through syscall(2). */
void syscalls_expect_raw(struct thread *thread);

/** The thread has been put back on a site that it had passed, which may have to stop it again. */
void syscalls_expect_repeat(struct thread *thread, const struct site *site);

/**
 * For a thread at a hit on such an instruction. Returns true if it has made the call itself, or put
 * it off, and resumed the thread; otherwise the instruction is to run.
 */
bool syscalls_serve(struct thread *thread, const struct site *site);

/* Whether a thread's seccomp filters would let it make a system call. */
#pragma once

#include "tracee/procfs.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/**
 * Whether the thread has no filter, or only as many as ptracer has. Those are taken to be the ones
 * that both inherited from their container, and under which ptracer makes the same calls.
 */
bool seccomp_is_as_ours(const struct status *status);

/**
 * For a stopped thread and `call`, a number and six arguments, made from `pc`. Reading a filter
 * needs CAP_SYS_ADMIN; what cannot be read is taken to forbid the call. So is a thread's
 * dispatch of its own system calls, while that blocks them.
 */
bool seccomp_allows(pid_t tid, const uint64_t call[7], remote_addr pc);

/** The result of one filter. An instruction that is not understood gives SECCOMP_RET_KILL. */
uint32_t seccomp_evaluate(const struct sock_filter *program, size_t length,
                          const struct seccomp_data *data);

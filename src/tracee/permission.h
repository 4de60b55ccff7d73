/* Who may trace what, and why not. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/** Says why a process cannot be traced, as far as that can be told without touching it. */
MUST_USE struct error *permission_check(pid_t pid);

/** Says why the kernel has refused thread `tid`, with errno `number`. */
MUST_USE RETURNS_NONNULL struct error *permission_explain(pid_t tid, int number);

/** Whether ptracer has CAP_SYS_PTRACE, under which a traced program keeps its privileges. */
bool permission_is_full(void);

/**
 * Whether an exec of `path` by thread `tid` would gain privileges untraced: the file is set-uid or
 * set-gid to someone else, or has capabilities. `directory` is the call's descriptor, or AT_FDCWD.
 */
bool permission_exec_gains(pid_t tid, int directory, const char *path);

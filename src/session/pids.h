/* Lists of processes, and the search for their descendants. */
#pragma once

#include "tracee/procfs.h"

/** Appends the live descendants of `pids`, parents first. ptracer itself is left out. */
void pids_add_descendants(pid_list *pids);

/** Whether the process lives and the calling thread does not trace it. */
bool pid_is_at_large(pid_t pid);

bool pids_include(const pid_list *pids, pid_t pid);

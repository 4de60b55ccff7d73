/* Lists of processes, and the search for their descendants. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct pids {
    pid_t *items;
    size_t len, cap;
};

/** Appends the live descendants of `pids`, parents first. ptracer itself is left out. */
void pids_add_descendants(struct pids *pids);

/** Whether the process lives and the calling thread does not trace it. */
bool pid_is_at_large(pid_t pid);

bool pids_include(const struct pids *pids, pid_t pid);

/* The pager that a reader's text goes through on a terminal. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct pager {
    pid_t pid; /* 0: there is none */
    int fd;
    struct sigaction on_interrupt; /* as it was */
};

/** Starts $PTRACER_PAGER, $PAGER or less. Returns false, and says nothing, if there is none. */
bool pager_start(struct pager *pager);

/** Waits until the user leaves it. Accepts a zeroed pager. */
void pager_finish(struct pager *pager);

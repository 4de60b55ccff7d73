/* Making every thread of a process ours. */
#pragma once

#include "engine/state.h"

/**
 * Seizes the threads that are not known yet. A thread that was inside clone when it was seized
 * makes one that nobody tells of, so this must be done again once the known threads are held.
 */
MUST_USE struct error *seize_threads(struct process *process);

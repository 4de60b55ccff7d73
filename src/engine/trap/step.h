/* Getting a thread past the instruction that a breakpoint has replaced. */
#pragma once

#include "engine/trap/sites.h"

/**
 * Resumes a thread that is at a hit, through the site's slot. With no slot, the instruction is put
 * back and stepped while no other thread of the space can run.
 */
void step_over(struct thread *thread, struct site *site);

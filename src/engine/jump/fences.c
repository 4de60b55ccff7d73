#include "engine/jump/fences.h"

#include "engine/hold.h"
#include "engine/jump/patches.h"
#include "tracee/tracee.h"

static bool fence_in(struct space *space, struct thread *thread)
{
    struct blocked_call call;
    struct site *site;
    if (!procfs_blocked_call(thread->tid, &call) || patches_stub(space->jump, call.pc))
        return false;
    AUTO(error) struct error *err = site_get(space, call.pc, &site);
    if (err || (err = site_arm(space, site)))
        return false;
    arch_set_sp(&thread->regs, call.sp); /* for the search for signal frames */
    if (site->hook == HOOK_NONE) {
        site->hook = HOOK_FENCE;
        vec_push(&space->jump->fences, site->address);
    }
    return site->hook == HOOK_FENCE;
}

struct error *fences_raise(struct space *space)
{
    vec_foreach(thread, &space->threads) {
        if ((*thread)->spared && !fence_in(space, *thread)) {
            (*thread)->spared = false;
            tracee_interrupt((*thread)->tid);
        }
    }
    return hold_wakers(space);
}

static void lower(struct space *space, remote_addr address)
{
    struct site *site = site_find(space, address);
    if (site) {
        site->hook = HOOK_NONE;
        site_relax(space, site);
    }
}

void fences_lower(struct space *space)
{
    vec_foreach(address, &space->jump->fences)
        lower(space, *address);
    vec_free(&space->jump->fences);
}

#include "engine/leave.h"

#include "base/say.h"
#include "engine/calls.h"
#include "engine/family.h"
#include "engine/hold.h"
#include "engine/jump/jump.h"
#include "engine/modules.h"
#include "engine/sleepers.h"
#include "engine/stops.h"
#include "engine/trap/guard.h"
#include "engine/trap/leftovers.h"
#include "engine/trap/masks.h"
#include "engine/trap/scratch.h"
#include "engine/trap/sites.h"
#include "tracee/tracee.h"

#include <errno.h>

/*
 * A thread that is not held cannot be detached. It is let go when the engine's thread ends. Its
 * mask cannot be given back either, so the record of that stays for a later ptracer.
 */
static void let_go(struct thread *thread)
{
    pid_t tid = thread->tid;
    bool held = thread->held;
    if (held)
        sleeper_resume(thread, 0);
    else
        thread->published = 0;
    if (thread->named)
        thread_report_name(thread);
    thread_drop(thread, EXIT_CUT);
    if (held)
        tracee_resume(tid, RESUME_DETACH, 0);
}

static void let_go_all(struct space *space, const struct process *process)
{
    size_t left = process ? process->thread_count : space->threads.len;
    for (size_t i = space->threads.len; left && i-- > 0;) {
        if (!process || space->threads.items[i]->process == process) {
            left--;
            let_go(space->threads.items[i]);
        }
    }
}

static void restore_threads(struct space *space, const struct process *process)
{
    vec_foreach(thread, &space->threads) {
        if ((*thread)->held && (!process || (*thread)->process == process)) {
            scratch_evacuate(*thread);
            masks_restore(*thread);
        }
    }
}

static bool has_parent_in_vfork(const struct process *process)
{
    vec_foreach(thread, &process->space->threads)
        if ((*thread)->process == process && (*thread)->in_vfork)
            return true;
    return false;
}

/* A parent cannot stop until its child has gone on, so the youngest go first. */
static struct error *release_guests(struct space *space)
{
    AUTO(error) struct error *err = NULL;
    while (space->processes.len > 1) {
        struct process *guest = vec_last(&space->processes);
        if (has_parent_in_vfork(guest)) {
            TRY(error_first(hold_parents(space, guest), TAKE(err)));
            continue;
        }
        restore_threads(space, guest);
        err = error_first(err, guard_remove(guest));
        let_go_all(space, guest);
    }
    if (space->processes.len)
        err = error_first(err, hold_parents(space, space->processes.items[0]));
    return TAKE(err);
}

static bool has_thread_in_our_code(const struct space *space)
{
    vec_foreach(thread, &space->threads)
        if ((*thread)->held && scratch_holds(space, arch_pc(&(*thread)->regs)))
            return true;
    return false;
}

/* The guard runs for a moment when a SIGTRAP is fatal. */
static struct error *wait_out_guard(struct space *space)
{
    for (int tries = 0; tries < 1000; tries++) {
        vec_foreach(thread, &space->threads)
            if ((*thread)->held)
                scratch_evacuate(*thread);
        if (!has_thread_in_our_code(space))
            return NULL;
        TRY(hold_again(space));
    }
    return error_new("a thread stays in ptracer's code");
}

static struct error *clean(struct space *space)
{
    /* Sparing a thread leaves it attached, which only does at the very end. */
    struct error *err = hold_begin(space, space->engine->detaching);
    if (!err && space->half_armed) {
        modules_update(space);
        return leftovers_clear(space);
    }
    if (!err)
        err = wait_out_guard(space);
    if (!err)
        err = jump_withdraw(space);
    space->armed = false;
    TRY(error_first(err, sites_disarm_all(space)));
    TRY(hold_wakers(space));
    TRY(relay_close(&space->relay, &space->memory, &space->layout));
    TRY(release_guests(space));
    if (!space->processes.len)
        return NULL;
    vec_foreach(thread, &space->threads)
        if ((*thread)->held)
            scratch_evacuate(*thread);
    err = guard_remove(space->processes.items[0]);
    if (!err)
        err = jump_unmap(space);
    if (!err)
        err = scratch_unmap(space);
    return error_first(err, gate_close(&space->memory, &space->gate));
}

struct error *space_leave(struct space *space)
{
    pid_t pid = space->processes.len ? space->processes.items[0]->pid : 0;
    space->chore = CHORE_LEAVE;
    jump_fall_silent(space);
    vec_foreach(process, &space->processes)
        calls_end_all(*process, NULL, EXIT_CUT);
    AUTO(error) struct error *err = clean(space);
    restore_threads(space, NULL);
    let_go_all(space, NULL);
    space->chore = CHORE_NONE;
    if (!err || err->number == ESRCH || !procfs_live_thread(pid))
        return NULL;
    return error_wrap(TAKE(err), "process %d runs on, but keeps some idle pages of ptracer's", pid);
}

void space_leave_saying(struct space *space)
{
    say_error(space_leave(space));
}

#include "engine/stops.h"

#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/sleepers.h"
#include "engine/trap/hit.h"
#include "engine/trap/masks.h"
#include "engine/trap/signals.h"
#include "engine/trap/sites.h"
#include "tracee/launch.h"
#include "tracee/tracee.h"

void thread_resume(struct thread *thread, int number)
{
    struct space *space = thread_space(thread);
    bool stops_again =
        space->holding || space->engine->yielded || thread->delivery_sp || thread->must_stop;
    thread->at_trap = thread->held = thread->must_stop = false;
    thread->seen = space->changes;
    if (stops_again)
        tracee_interrupt(thread->tid);
    else
        sleeper_resume(thread, number);
    tracee_resume(thread->tid, thread->watches_call ? RESUME_TO_SYSCALL : RESUME_RUN, number);
}

void thread_store_state(struct thread *thread, uint64_t mask)
{
    if (thread->at_trap) {
        siginfo_t tag = arch_guard_tag(&thread->regs, mask);
        tracee_set_siginfo(thread->tid, &tag);
    }
    tracee_set_regs(thread->tid, &thread->regs);
    tracee_set_mask(thread->tid, mask);
}

void thread_store_regs(struct thread *thread)
{
    if (thread->at_trap)
        thread_store_state(thread, tracee_mask(thread->tid));
    else
        tracee_set_regs(thread->tid, &thread->regs);
}

bool thread_fetch_regs(struct thread *thread)
{
    if (!tracee_regs(thread->tid, &thread->regs))
        return false;
    sleeper_rescue(thread);
    return true;
}

bool thread_has_trap_pending(const struct thread *thread)
{
    return site_find(thread_space(thread), arch_trap_address(&thread->regs)) &&
           tracee_pending(thread->tid, false) & ~tracee_mask(thread->tid) & SIGNAL_BIT(SIGTRAP);
}

static void serve_quiet(struct thread *thread, struct stop stop)
{
    struct space *space = thread_space(thread);
    thread->job_stopped = stop.kind == STOP_GROUP;
    thread->in_syscall = thread->spared = false;
    if (!thread_fetch_regs(thread))
        return;
    if (thread_has_trap_pending(thread)) {
        thread->must_stop = thread->job_stopped;
        thread->job_stopped = false;
        tracee_resume(thread->tid, RESUME_RUN, 0);
        return;
    }
    if (thread->ring_state == RING_INHERITED)
        jump_welcome(thread);
    if (thread->delivery_sp)
        signal_finish_delivery(thread);
    else if (space->armed)
        masks_adopt(thread);
    if (space->holding)
        thread->held = true;
    else if (thread->job_stopped)
        tracee_resume(thread->tid, RESUME_LISTEN, 0);
    else
        thread_resume(thread, 0);
}

static void serve_signal(struct thread *thread, int number)
{
    if (!thread_fetch_regs(thread))
        return;
    thread_space(thread)->is_stirring = true;
    jump_note_stop(thread);
    if (jump_absorb_fault(thread, number))
        thread_resume(thread, 0);
    else if (number != SIGTRAP || !hit_serve(thread))
        signal_serve(thread, number);
}

static void serve_syscall(struct thread *thread)
{
    thread->must_stop |= sleeper_pass(thread);
    thread_resume(thread, 0);
}

/* Nothing is left to see, and once it is let go its parent need not wait for us. */
static void serve_exiting(struct thread *thread)
{
    pid_t tid = thread->tid;
    family_serve_last_birth(thread);
    if (thread_space(thread)->threads.len == 1)
        sites_check(thread_space(thread));
    if (thread->named)
        thread_report_name(thread);
    thread_drop(thread, EXIT_UNWIND);
    tracee_resume(tid, RESUME_DETACH, 0);
}

static void serve_known(struct thread *thread, struct stop stop)
{
    switch (stop.kind) {
    case STOP_SIGNAL:
        return serve_signal(thread, stop.number);
    case STOP_QUIET:
    case STOP_GROUP:
        return serve_quiet(thread, stop);
    case STOP_SYSCALL:
        return serve_syscall(thread);
    case STOP_CHILD:
    case STOP_VFORK:
        return family_serve_birth(thread, stop);
    case STOP_VFORK_DONE:
        thread->in_vfork = false;
        return thread_resume(thread, 0);
    case STOP_EXITING:
        return serve_exiting(thread);
    case STOP_MISSING:
        if (thread->tid != thread->process->pid)
            return thread_become_leader(thread);
        return thread_drop(thread, EXIT_UNWIND);
    case STOP_DEAD:
        return thread_drop(thread, EXIT_UNWIND);
    case STOP_EXEC:
    case STOP_NONE:
        return;
    }
}

void stop_serve(struct engine *engine, struct stop stop)
{
    if (stop.kind == STOP_EXEC) {
        stop_take(stop); /* until then the kernel refuses requests for a thread with a new id */
        return family_serve_exec(engine, stop.tid);
    }
    if (stop.kind == STOP_DEAD) {
        stop_take(stop);
        if (engine->launch && stop.tid == launch_pid(engine->launch))
            launch_ended(engine->launch, stop.number);
    }
    struct thread *thread = map_get(&engine->threads, stop.tid);
    if (!thread)
        return family_park(engine, stop);
    thread_space(thread)->memory.tid = stop.tid;
    serve_known(thread, stop);
}

#include "engine/sleepers.h"

#include "engine/shelf.h"
#include "engine/trap/scratch.h"
#include "tracee/seccomp.h"
#include "tracee/tracee.h"

enum {
    THREADS_PER_TICK = 16
};

/* The system call wrappers of a C library or of Go do not use their arguments again. */
static bool is_in_wrapper(const struct space *space, remote_addr pc)
{
    const struct module *module = layout_find(&space->layout, pc);
    return module && shelf_entry(space->engine, module->image)->is_runtime;
}

/* Go goes on after a short count by itself, and its stacks have no room. */
static bool may_relay(const struct space *space)
{
    return space->injected && !space->has_go;
}

/*
 * Nothing can unwind through the relay, so a thread that is cancelled there would skip its
 * destructors and keep its locks. Only a tracer can take it out first.
 */
static bool may_be_cancelled_alone(const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    if (space->chore != CHORE_LEAVE)
        return false;
    bool cancels = false;
    vec_foreach(module, &space->layout.modules)
        cancels = cancels || shelf_cancels_threads(space->engine, module->image);
    /* Our own count of threads falls as they are let go. */
    struct status status;
    return cancels && procfs_status(thread->tid, &status) && status.threads > 1;
}

static bool has_failure_hook(const struct space *space, remote_addr pc)
{
    const struct module *module = layout_find(&space->layout, pc);
    if (module)
        vec_foreach(hook, &shelf_entry(space->engine, module->image)->hooks)
            if (hook->hook == HOOK_FAILURE && module->bias + hook->wait_end == pc)
                return true;
    return false;
}

/*
 * A signal for the process wakes one thread, but any that we resume can take it first. The woken
 * one then leaves its call with no stop, unless it was resumed only as far as that call's end.
 */
static bool needs_escort(const struct thread *thread, remote_addr pc)
{
    const struct space *space = thread_space(thread);
    return thread->process->thread_count > 1 && !space->has_go && !has_failure_hook(space, pc);
}

/* Once we have gone, only the relay can keep to the deadline. */
static bool needs_relay(const struct thread *thread)
{
    const struct space *space = thread_space(thread);
    return thread->wait.on_socket && space->chore == CHORE_LEAVE && may_relay(space) &&
           !may_be_cancelled_alone(thread);
}

bool sleeper_is_light(struct thread *thread)
{
    const struct space *space = thread_space(thread);
    struct blocked_call call;
    return !needs_relay(thread) && procfs_blocked_call(thread->tid, &call) &&
           wait_observe(&thread->wait, thread->tid, &call) && !scratch_holds(space, call.pc) &&
           !relay_holds(&space->layout, call.pc);
}

void sleeper_rescue(struct thread *thread)
{
    const struct space *space = thread_space(thread);
    struct regs *regs = &thread->regs;
    uint64_t deadline;
    thread->is_half_done = false;
    if (!arch_is_native(regs))
        return;
    bool was_relayed =
        relay_leave(&space->memory, &space->layout, regs, thread->relayed_file, &deadline);
    if (deadline)
        thread->wait = (struct wait){.deadline = deadline, .restarting = true};
    bool is_rescued = false;
    if (arch_syscall_current(regs) >= 0) {
        is_rescued = wait_rescue(&thread->wait, &space->memory, thread->tid, regs,
                                 is_in_wrapper(space, arch_pc(regs)));
        thread->is_half_done = relay_is_due(&space->memory, thread->tid, regs);
    }
    if (was_relayed || is_rescued)
        tracee_set_regs(thread->tid, regs);
    if (is_rescued || thread->is_half_done) {
        thread->was_woken = true;
        thread->watches_call |= !space->holding && needs_escort(thread, arch_pc(regs));
    }
}

void sleeper_resume(struct thread *thread, int number)
{
    if (!thread->is_half_done && !thread->wait.restarting)
        return;
    struct space *space = thread_space(thread);
    struct relay_job job = {&space->relay, &space->memory, &space->layout, thread->tid,
                            .may_linger =
                                thread->process->thread_count == 1 || space->chore == CHORE_LEAVE};
    const struct relay_job *relay =
        may_relay(space) && !number && !may_be_cancelled_alone(thread) ? &job : NULL;
    if (thread->wait.restarting)
        wait_resume(&thread->wait, &space->memory, thread->tid, number, relay);
    thread->relayed_file = thread->is_half_done && relay ? relay_finish(relay) : 0;
    thread->is_half_done = false;
    thread->watches_call |= thread->wait.on_socket || thread->relayed_file;
}

static void enter_call(struct thread *thread)
{
    struct engine *engine = thread_engine(thread);
    struct wait *wait = &thread->wait;
    if (wait->on_socket && (!tracee_regs(thread->tid, &thread->regs) ||
                            relay_holds(&thread_space(thread)->layout, arch_pc(&thread->regs))))
        return;
    wait_enter(wait, thread->tid, &thread->regs);
    if (wait->on_socket && wait->deadline < engine->next_expiry)
        engine->next_expiry = wait->deadline;
}

bool sleeper_pass(struct thread *thread)
{
    const struct space *space = thread_space(thread);
    thread->watches_call = thread->in_syscall = tracee_enters_syscall(thread->tid);
    if (thread->in_syscall) {
        enter_call(thread);
        return false;
    }
    if (!tracee_regs(thread->tid, &thread->regs))
        return false;
    thread->watches_call =
        relay_has_polled(&space->memory, &space->layout, &thread->regs, thread->relayed_file);
    /* The call that follows the poll can find that somebody else was quicker, and wait again. */
    if (thread->watches_call && arch_syscall_result(&thread->regs))
        return false;
    if (!thread->watches_call)
        sleeper_rescue(thread);
    if (thread->wait.on_socket && !thread->wait.restarting)
        thread->wait = (struct wait){0};
    /* The kernel only restarts a call on its way through the code that delivers signals. */
    return wait_is_fragile(&thread->regs) || thread->is_half_done;
}

/* It takes a stop to begin, which must do no harm itself. */
static void escort(struct thread *thread, const struct blocked_call *call)
{
    const struct space *space = thread_space(thread);
    struct status status;
    if (!needs_escort(thread, call->pc))
        return;
    if (!(is_in_wrapper(space, call->pc) && wait_can_be_resumed(thread->tid, call)) &&
        !relay_hides_a_stop(&space->memory, thread->tid, call))
        return;
    if (!relay_has_room(&space->memory, &space->layout) || !procfs_status(thread->tid, &status) ||
        status.state != 'S' || !seccomp_is_as_ours(&status))
        return;
    wait_observe(&thread->wait, thread->tid, call);
    thread->watches_call = true;
    tracee_interrupt(thread->tid);
}

/* A signal that a process ignores wakes its leader, or a thread that was woken before. */
static bool is_worth_observing(const struct thread *thread)
{
    return thread_space(thread)->threads.len <= THREADS_PER_TICK || thread->was_woken ||
           thread->tid == thread->process->pid;
}

/* Returns how many threads it has observed. */
static size_t visit(struct space *space)
{
    /* Where we resume nobody, no signal goes astray, and sleepers are left alone. */
    bool escorts = space->is_stirring && may_relay(space) && space->threads.len > 1;
    size_t count = 0;
    for (size_t i = 0; i < space->threads.len && count < THREADS_PER_TICK; i++) {
        struct thread *thread =
            space->threads.items[(space->next_sleeper + i) % space->threads.len];
        bool is_observed = is_worth_observing(thread);
        bool is_escorted = escorts && i < THREADS_PER_TICK && !thread->watches_call;
        struct blocked_call call;
        count += is_observed;
        if (!(is_observed || is_escorted) || !procfs_blocked_call(thread->tid, &call))
            continue;
        if (is_observed)
            wait_observe(&thread->wait, thread->tid, &call);
        if (is_escorted)
            escort(thread, &call);
    }
    space->next_sleeper += THREADS_PER_TICK;
    space->is_stirring = false;
    return count;
}

void sleepers_observe(struct engine *engine)
{
    size_t count = 0;
    for (size_t i = 0; i < engine->spaces.len && count < THREADS_PER_TICK; i++)
        count += visit(engine->spaces.items[engine->next_visit++ % engine->spaces.len]);
}

void sleepers_expire(struct engine *engine, uint64_t now)
{
    engine->next_expiry = UINT64_MAX;
    map_foreach(entry, &engine->threads) {
        struct thread *thread = entry->value;
        const struct wait *wait = &thread->wait;
        if (!wait->on_socket || !thread->in_syscall)
            continue;
        if (wait->deadline <= now && wait_has_expired(wait, thread->tid))
            tracee_interrupt(thread->tid);
        else if (wait->deadline > now && wait->deadline < engine->next_expiry)
            engine->next_expiry = wait->deadline;
    }
}

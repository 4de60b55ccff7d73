#include "engine/trap/signals.h"

#include "engine/calls.h"
#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/stops.h"
#include "engine/trap/guard.h"
#include "engine/trap/masks.h"
#include "engine/trap/scratch.h"
#include "engine/trap/strays.h"
#include "engine/trap/syscalls.h"
#include "tracee/tracee.h"

void signal_expect_repeat(struct thread *thread, const struct site *site)
{
    thread->repeated.address = site->address;
    thread->repeated.sp = arch_sp(&thread->regs);
    for (struct call *call = map_get(&thread->process->calls, thread->entered_key); call;
         call = call->older)
        call->repeats |= call->site == site->address;
    syscalls_expect_repeat(thread, site);
}

/* A handler must see the program's own address: it may unwind from there, or go by the fault's. */
static void leave_scratch(struct thread *thread, int number)
{
    remote_addr pc = arch_pc(&thread->regs);
    const struct site *site = scratch_evacuate(thread);
    if (site)
        signal_expect_repeat(thread, site);
    jump_prepare_signal(thread, number);
    if (arch_pc(&thread->regs) == pc)
        return;
    siginfo_t info =
        number == SIGILL || number == SIGFPE ? tracee_siginfo(thread->tid) : (siginfo_t){0};
    if (info.si_code > 0 && (uintptr_t)info.si_addr == pc) {
        info.si_addr = (void *)arch_pc(&thread->regs); /* NOLINT(performance-no-int-to-ptr) */
        tracee_set_siginfo(thread->tid, &info);
    }
}

static bool is_blocked_now(const struct thread *thread, uint64_t mask)
{
    struct status status;
    /* In sigsuspend and its like another mask is in force, and that one is real. */
    return masks_believes(thread, mask) &&
           !(procfs_status(thread->tid, &status) && status.blocked != mask);
}

/* Resumed with a signal that it blocks, the thread has it pending again. */
static int park_trap(struct thread *thread, uint64_t mask)
{
    thread->trap_parked = true;
    tracee_set_mask(thread->tid, mask | TRAP_BIT);
    if (!thread->process->guarded && thread_space(thread)->chore == CHORE_NONE) {
        engine_warn(
            thread_space(thread)->engine,
            "letting go of process %d, which has a blocked SIGTRAP pending: without injection a "
            "breakpoint would lose that",
            thread->process->pid);
        space_schedule(thread_space(thread), CHORE_LEAVE);
    }
    return SIGTRAP;
}

/*
 * A hit with SIGTRAP blocked behind our back has reset the action, and the signal would be fatal.
 */
static bool repairs_guard(struct thread *thread, const siginfo_t *info)
{
    struct space *space = thread_space(thread);
    struct status status;
    if (!thread->process->trap_action.handler || !procfs_status(thread->tid, &status) ||
        status.caught & TRAP_BIT)
        return false;
    space->serving = thread;
    thread->at_trap = true;
    guard_repair(thread->process);
    space->serving = NULL;
    if (!procfs_status(thread->tid, &status) || !(status.caught & TRAP_BIT))
        thread->process->trap_action.handler = 0;
    strays_resend(thread, info);
    return true;
}

/* Returns the signal to resume with. The guard passes it on to the program's action. */
static int route_trap(struct thread *thread)
{
    struct process *process = thread->process;
    siginfo_t info = tracee_siginfo(thread->tid);
    uint64_t mask = tracee_mask(thread->tid);
    bool was_sent = info.si_code <= 0;
    if (was_sent && is_blocked_now(thread, mask))
        return park_trap(thread, mask);
    if (process->guarded && was_sent && process->trap_action.handler == (uintptr_t)SIG_IGN)
        return 0;
    if (process->guarded && repairs_guard(thread, &info))
        return 0;
    leave_scratch(thread, SIGTRAP);
    thread->delivery_sp = arch_sp(&thread->regs);
    if (process->guarded) {
        guard_publish_action(process->space, process->trap_action);
        if (process->trap_action.flags & SA_RESETHAND)
            process->trap_action.handler = 0;
    }
    return SIGTRAP;
}

/* Returns the signal to resume with. */
static int route(struct thread *thread, int number)
{
    const struct engine_listener *listener = &thread_engine(thread)->listener;
    if (number != SIGTRAP && strays_redirect(thread, number))
        return 0;
    if (!thread->process->muted &&
        !listener->signalled(listener->context, thread->process->pid, number))
        return 0;
    if (number == SIGTRAP)
        return route_trap(thread);
    leave_scratch(thread, number);
    /* A call such as sigsuspend lends the handler a mask that we have not seen. */
    if (!(thread->plain_signals & SIGNAL_BIT(number)) || arch_syscall_current(&thread->regs) >= 0)
        thread->delivery_sp = arch_sp(&thread->regs);
    return number;
}

void signal_serve(struct thread *thread, int number)
{
    strays_arrive(thread, number);
    if (jump_defer_signal(thread, number))
        return;
    thread->delivery_signal = number;
    if (thread_space(thread)->armed)
        number = route(thread, number);
    else
        leave_scratch(thread, number);
    if (number && wait_is_fragile(&thread->regs))
        thread->interrupted_at = arch_pc(&thread->regs);
    thread_resume(thread, number);
}

/* Does the guard's work for it: a signal that came while it ran would keep an address of ours. */
static void pass_guard(struct thread *thread, struct signal_action action)
{
    if (action.handler <= (uintptr_t)SIG_IGN)
        return;
    memory_store(&thread_space(thread)->memory, arch_frame_at_entry(&thread->regs),
                 &action.restorer, sizeof action.restorer);
    masks_enter_trap_handler(thread, action);
    arch_set_pc(&thread->regs, action.handler);
    thread_store_regs(thread);
}

void signal_finish_delivery(struct thread *thread)
{
    const struct process *process = thread->process;
    bool in_handler = arch_sp(&thread->regs) != thread->delivery_sp;
    uint64_t bit = SIGNAL_BIT(thread->delivery_signal);
    struct context context;
    thread->delivery_sp = 0;
    if (!in_handler && thread->interrupted_at == arch_pc(&thread->regs))
        thread->interrupted_at = 0;
    if (!in_handler || !memory_read(&process->space->memory, arch_handler_context(&thread->regs),
                                    &context, sizeof context))
        return;
    thread->wait.restarting = false;
    if (span_holds(arch_context_stack(&context), arch_sp(&thread->regs)))
        thread->alternate_stack = arch_context_stack(&context);
    if (bit == TRAP_BIT && process->guarded)
        pass_guard(thread, process->space->published_action);
    else if (!masks_enter_handler(thread, process->stripped_actions & bit))
        thread->plain_signals |= bit;
}

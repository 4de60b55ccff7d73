#include "engine/trap/syscalls.h"

#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/stops.h"
#include "engine/trap/actions.h"
#include "engine/trap/guard.h"
#include "engine/trap/masks.h"
#include "tracee/permission.h"
#include "tracee/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define UNBLOCKABLE (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

const long *syscalls_hooked(size_t *count)
{
    static const long numbers[] = {SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_sigaltstack,
                                   SYS_execve,         SYS_execveat,     SYS_prctl,
                                   ARCH_SYS_FEATURES};
    *count = COUNT(numbers);
    return numbers;
}

static uint64_t argument(const struct thread *thread, unsigned index)
{
    return arch_syscall_argument(&thread->regs, index);
}

static bool finish(struct thread *thread, const struct site *site, long result, uint64_t mask)
{
    arch_set_syscall_result(&thread->regs, result);
    arch_set_pc(&thread->regs, site->address + site->length);
    thread_store_state(thread, mask);
    thread_resume(thread, 0);
    return true;
}

/* The thread stays on the site, and makes the call when it is next resumed. */
static bool put_off(struct thread *thread)
{
    thread_store_regs(thread);
    thread_resume(thread, 0);
    return true;
}

static bool serve_sigprocmask(struct thread *thread, const struct site *site)
{
    const struct memory *memory = &thread_space(thread)->memory;
    int how = (int)argument(thread, 0);
    uint64_t set = 0;
    if (argument(thread, 3) != sizeof set ||
        (argument(thread, 1) && (!memory_read(memory, argument(thread, 1), &set, sizeof set) ||
                                 how < SIG_BLOCK || how > SIG_SETMASK)))
        return false;
    uint64_t real = tracee_mask(thread->tid);
    uint64_t old = real | (masks_believes(thread, real) ? TRAP_BIT : 0);
    uint64_t next = !argument(thread, 1) ? old
                    : how == SIG_BLOCK   ? old | set
                    : how == SIG_UNBLOCK ? old & ~set
                                         : set;
    next &= ~UNBLOCKABLE;
    /* The kernel would hand such a signal on to another thread. We cannot, so it comes first. */
    uint64_t newly_blocked = next & TRAP_BIT ? next & ~old : 0;
    if (newly_blocked && thread->process->thread_count > 1 &&
        (tracee_pending(thread->tid, true) |
         (thread->resent.si_signo ? tracee_pending(thread->tid, false) : 0)) &
            newly_blocked)
        return put_off(thread);
    masks_remember(thread, old);
    masks_note(thread, next);
    if (!((old | next) & TRAP_BIT))
        return false;
    bool stored =
        !argument(thread, 2) || memory_store(memory, argument(thread, 2), &old, sizeof old);
    return finish(thread, site, stored ? 0 : -EFAULT, next & ~TRAP_BIT);
}

static bool let_go(struct thread *thread, const char *reason)
{
    engine_warn(thread_space(thread)->engine, "letting go of process %d, which %s",
                thread->process->pid, reason);
    space_schedule(thread_space(thread), CHORE_LEAVE);
    return put_off(thread);
}

static void forget_plain_signals(const struct process *process, uint64_t signals)
{
    vec_foreach(thread, &process->space->threads)
        (*thread)->plain_signals &= ~signals;
}

static bool finish_sigaction(struct thread *thread, const struct site *site,
                             struct signal_action old)
{
    bool stored = !argument(thread, 2) || memory_store(&thread_space(thread)->memory,
                                                       argument(thread, 2), &old, sizeof old);
    return finish(thread, site, stored ? 0 : -EFAULT, tracee_mask(thread->tid));
}

static bool serve_trap_action(struct thread *thread, const struct site *site,
                              struct signal_action next)
{
    struct process *process = thread->process;
    struct signal_action old = process->trap_action;
    if (next.handler > (uintptr_t)SIG_IGN && !process->space->handles_trap) {
        process->space->handles_trap = true;
        sites_sweep(process->space);
    }
    if (!process->guarded)
        return next.handler == (uintptr_t)SIG_IGN &&
               let_go(thread, "is about to ignore SIGTRAP: without injection a breakpoint would "
                              "undo that");
    next.mask &= ~UNBLOCKABLE;
    guard_change_action(process, next);
    return finish_sigaction(thread, site, old);
}

static bool serve_sigaction(struct thread *thread, const struct site *site)
{
    struct process *process = thread->process;
    int number = (int)argument(thread, 0);
    remote_addr given = argument(thread, 1);
    struct signal_action next = process->trap_action;
    struct signal_action old;
    if (number <= 0 || number >= NSIG || argument(thread, 3) != sizeof next.mask ||
        (given && !memory_read(&process->space->memory, given, &next, sizeof next)))
        return false;
    if (number == SIGTRAP)
        return serve_trap_action(thread, site, next);
    if (given)
        forget_plain_signals(process, SIGNAL_BIT(number));
    bool strips = given && next.handler > (uintptr_t)SIG_IGN && next.mask & TRAP_BIT;
    if (!process->guarded || !(strips || process->stripped_actions & SIGNAL_BIT(number)))
        return false;
    /* If it cannot be made for the thread, the thread's own call will say why. */
    AUTO(error) struct error *err = actions_change(process, number, given ? &next : NULL, &old);
    if (err && given)
        process->stripped_actions &= ~SIGNAL_BIT(number);
    return !err && finish_sigaction(thread, site, old);
}

/*
 * Its parent stays patched. If the exec fails, the guard serves the child, and sites_check notices.
 */
static bool let_go_guest(struct thread *thread, const struct site *site)
{
    pid_t tid = thread->tid;
    arch_set_pc(&thread->regs, site->slot);
    thread_store_regs(thread);
    masks_restore(thread);
    thread_space(thread)->serving = NULL;
    thread_drop(thread, EXIT_CUT);
    tracee_resume(tid, RESUME_DETACH, 0);
    return true;
}

static bool serve_exec(struct thread *thread, const struct site *site, int directory,
                       remote_addr path_address)
{
    char path[PATH_MAX + 1] = "";
    memory_read_some(&thread_space(thread)->memory, path_address, path, PATH_MAX);
    struct process *process = thread->process;
    bool gains = !permission_is_full() && permission_exec_gains(thread->tid, directory, path);
    /* An exec keeps an ignored signal ignored, and we may not be there to do that for SIGTRAP. If
     * it fails, guard_check puts the guard back. */
    if (process->guarded && process->trap_action.handler == (uintptr_t)SIG_IGN)
        error_free(actions_exchange(process, SIGTRAP, &process->trap_action, NULL));
    if (!gains)
        return false;
    AUTO_FREE char *reason =
        xasprintf("is about to run %s: traced, it would lose its set-uid privileges", path);
    if (!thread->process->guest)
        return let_go(thread, reason);
    if (!site->slot)
        return false;
    if (!thread->process->muted)
        engine_warn(thread_space(thread)->engine, "letting go of process %d, which %s",
                    thread->process->pid, reason);
    return let_go_guest(thread, site);
}

/* Libraries first find out what the kernel has, by calls that cannot succeed. */
static bool asks_for_filter(const struct thread *thread)
{
    long number = arch_syscall_ahead(&thread->regs);
    int operation = (int)argument(thread, 0);
    if (number != SYS_seccomp)
        return number == SYS_prctl && operation == PR_SET_SECCOMP;
    return operation == SECCOMP_SET_MODE_STRICT
               ? !(unsigned)argument(thread, 1)
               : operation == SECCOMP_SET_MODE_FILTER && argument(thread, 2);
}

static bool serve_prctl(struct thread *thread)
{
    if ((int)argument(thread, 0) == PR_SET_SYSCALL_USER_DISPATCH && argument(thread, 1)) {
        thread_space(thread)->dispatches = true;
        guard_forbid_healing(thread_space(thread));
    }
    /* We could no longer clean the children that it forks. */
    return (int)argument(thread, 0) == PR_SET_DUMPABLE && argument(thread, 1) == 0 &&
           !permission_is_full() &&
           let_go(thread, "has asked not to be dumpable: only root can trace it from here");
}

static bool serve(struct thread *thread, const struct site *site)
{
    switch (arch_syscall_ahead(&thread->regs)) {
    case SYS_rt_sigprocmask:
        return serve_sigprocmask(thread, site);
    case SYS_rt_sigaction:
        return serve_sigaction(thread, site);
    case SYS_sigaltstack:
        if (argument(thread, 0)) {
            thread->plain_signals = 0;
            thread->alternate_stack = (struct span){0};
        }
        return false;
    case SYS_execve:
        return serve_exec(thread, site, AT_FDCWD, argument(thread, 0));
    case SYS_execveat:
        return serve_exec(thread, site, (int)argument(thread, 0), argument(thread, 1));
    case SYS_userfaultfd:
        thread_space(thread)->memory.is_lazy = true;
        jump_distrust(thread_space(thread));
        return false;
    case SYS_prctl:
        return serve_prctl(thread);
    default:
        return arch_asks_for_shadow_stack(&thread->regs) &&
               let_go(thread, "is turning on a shadow stack, which displaced calls would upset");
    }
}

void syscalls_expect_raw(struct thread *thread)
{
    struct space *space = thread_space(thread);
    struct site *site = site_find(space, space->any_syscall);
    if (!site || thread->in_raw_call)
        return;
    thread->in_raw_call = true;
    space->raw_calls++;
    site_settle(space, site);
}

void syscalls_expect_repeat(struct thread *thread, const struct site *site)
{
    if (site->hook == HOOK_ANY_SYSCALL && asks_for_filter(thread))
        syscalls_expect_raw(thread);
}

bool syscalls_serve(struct thread *thread, const struct site *site)
{
    long number = arch_syscall_ahead(&thread->regs);
    bool filters = asks_for_filter(thread);
    bool expected =
        thread->in_raw_call && (number == SYS_rt_sigprocmask || number == SYS_rt_sigaction ||
                                number == SYS_userfaultfd || filters);
    if (filters)
        guard_forbid_healing(thread_space(thread));
    bool resumed = serve(thread, site);
    /* A call that was put off will come again. */
    if (expected && (!resumed || arch_pc(&thread->regs) != site->address)) {
        thread->in_raw_call = false;
        thread_space(thread)->raw_calls--;
    }
    return resumed;
}

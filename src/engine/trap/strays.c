#include "engine/trap/strays.h"

#include "base/clock.h"
#include "engine/stops.h"
#include "engine/trap/scratch.h"
#include "tracee/tracee.h"

#include <errno.h>

/* How long a woken thread may take to find that its signal has gone. */
#define STRAY_LIFE (250 * MILLISECOND)

enum {
    FIRST_QUEUED_SIGNAL = 32
};

void strays_resend(struct thread *thread, const siginfo_t *info)
{
    thread->resent = *info;
    tgkill(thread->process->pid, thread->tid, info->si_signo);
}

void strays_arrive(struct thread *thread, int number)
{
    if (thread->resent.si_signo == number && tracee_siginfo(thread->tid).si_code == SI_TKILL) {
        tracee_set_siginfo(thread->tid, &thread->resent);
        thread->resent.si_signo = 0;
    }
}

static bool is_for_first_thread(const struct thread *thread, const siginfo_t *info)
{
    int number = info->si_signo;
    if (info->si_code == SI_USER)
        return number != SIGPIPE && number != SIGXFSZ && number < FIRST_QUEUED_SIGNAL;
    if (info->si_code == SI_KERNEL)
        return number == SIGALRM || number == SIGINT || number == SIGQUIT || number == SIGHUP ||
               number == SIGWINCH;
    /* This is for the thread that forked, which one that has not left its hit is unlikely to be. */
    return number == SIGCHLD && info->si_code > 0 &&
           scratch_holds(thread_space(thread), arch_pc(&thread->regs));
}

bool strays_redirect(struct thread *thread, int number)
{
    struct process *process = thread->process;
    struct thread *first = map_get(&thread_engine(thread)->threads, process->pid);
    siginfo_t info = process->thread_count > 1 ? tracee_siginfo(thread->tid) : (siginfo_t){0};
    struct status status;
    if (!info.si_signo || info.si_code == SI_TKILL || !procfs_status(process->pid, &status))
        return false;
    /* It can be on its way to a mask that a hook has seen, and that the kernel does not have yet.
     */
    uint64_t blocked = status.blocked | (first && first->belief_count ? first->beliefs->mask : 0);
    bool is_caught = status.caught & SIGNAL_BIT(number);
    bool redirects = is_caught && first && first != thread && !(blocked & SIGNAL_BIT(number)) &&
                     (!first->resent.si_signo || first->resent.si_signo == number) &&
                     is_for_first_thread(thread, &info);
    if (redirects)
        strays_resend(first, &info);
    if (redirects || !is_caught)
        process->last_stray_signal = clock_now();
    return redirects;
}

static bool has_signal_to_serve(const struct thread *thread)
{
    vec_foreach(other, &thread_space(thread)->threads) {
        struct stop stop = stop_peek((*other)->tid);
        if (stop.kind == STOP_SIGNAL && stop.number != SIGTRAP)
            return true;
    }
    return false;
}

bool strays_serve_failure(struct thread *thread, const struct site *site)
{
    remote_addr after = site->wait_end;
    if (arch_syscall_result(&thread->regs) != -EINTR ||
        !arch_came_from_syscall(&thread->regs, after))
        return false;
    if (thread->interrupted_at == after) {
        thread->interrupted_at = 0;
        return false;
    }
    bool is_stray = clock_now() - thread->process->last_stray_signal < STRAY_LIFE;
    if (!is_stray && !has_signal_to_serve(thread))
        return false;
    if (is_stray)
        arch_return_to_syscall(&thread->regs, after, site->wait_number);
    thread_store_regs(thread);
    thread_fetch_regs(thread);
    thread_resume(thread, 0);
    return true;
}

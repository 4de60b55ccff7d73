#include "tracee/tracee.h"

#include "base/clock.h"
#include "tracee/procfs.h"

#include <elf.h>
#include <errno.h>
#include <setjmp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define SEIZE_PATIENCE (250 * MILLISECOND)

static long request(long what, pid_t tid, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, what, (long)tid, address, data);
}

static __thread sigjmp_buf *volatile way_out;

/* The kernel restarts a seize after any handler that returns. */
static void give_up(int number)
{
    if (way_out)
        siglongjmp(*way_out, number);
}

static bool seize_until_alarm(pid_t tid, timer_t alarm)
{
    sigjmp_buf here;
    if (sigsetjmp(here, true)) {
        struct status status;
        way_out = NULL;
        bool seized = procfs_status(tid, &status) && status.tracer == gettid();
        errno = EBUSY;
        return seized;
    }
    struct timespec patience = clock_timespec(SEIZE_PATIENCE);
    way_out = &here;
    timer_settime(alarm, 0, &(struct itimerspec){patience, patience}, NULL);
    long result = request(PTRACE_SEIZE, tid, 0,
                          PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                              PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                              PTRACE_O_TRACESYSGOOD);
    way_out = NULL;
    return result == 0;
}

bool tracee_seize(pid_t tid)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX};
    sigset_t set;
    timer_t alarm;
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &alarm) != 0)
        return false;
    sigaction(SIGRTMAX, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_RESTART}, NULL);
    sigemptyset(&set);
    sigaddset(&set, SIGRTMAX);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    bool seized = seize_until_alarm(tid, alarm);
    int number = errno;
    timer_delete(alarm);
    errno = number;
    return seized;
}

void tracee_interrupt(pid_t tid)
{
    request(PTRACE_INTERRUPT, tid, 0, 0);
}

void tracee_resume(pid_t tid, enum resume_how how, int number)
{
    static const long requests[] = {
        [RESUME_RUN] = PTRACE_CONT,
        [RESUME_TO_SYSCALL] = PTRACE_SYSCALL,
        [RESUME_ONE_STEP] = PTRACE_SINGLESTEP,
        [RESUME_LISTEN] = PTRACE_LISTEN,
        [RESUME_DETACH] = PTRACE_DETACH,
    };
    request(requests[how], tid, 0, number);
}

/* The plain requests give a 32-bit thread's registers in our layout too; register sets do not. */
bool tracee_regs(pid_t tid, struct regs *out)
{
    return request(PTRACE_GETREGS, tid, 0, (uintptr_t)out) == 0;
}

bool tracee_set_regs(pid_t tid, const struct regs *regs)
{
    return request(PTRACE_SETREGS, tid, 0, (uintptr_t)regs) == 0;
}

bool tracee_fpregs(pid_t tid, struct fpregs *out)
{
    struct iovec into = {out, sizeof *out};
    return request(PTRACE_GETREGSET, tid, NT_PRFPREG, (uintptr_t)&into) == 0;
}

void tracee_set_pc(pid_t tid, remote_addr pc)
{
    request(PTRACE_POKEUSER, tid, ARCH_PC_OFFSET, pc);
}

siginfo_t tracee_siginfo(pid_t tid)
{
    siginfo_t info = {0};
    request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)&info);
    return info;
}

void tracee_set_siginfo(pid_t tid, const siginfo_t *info)
{
    request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)info);
}

uint64_t tracee_mask(pid_t tid)
{
    uint64_t mask = 0;
    request(PTRACE_GETSIGMASK, tid, sizeof mask, (uintptr_t)&mask);
    return mask;
}

void tracee_set_mask(pid_t tid, uint64_t mask)
{
    request(PTRACE_SETSIGMASK, tid, sizeof mask, (uintptr_t)&mask);
}

uint64_t tracee_pending(pid_t tid, bool shared)
{
    siginfo_t queue[16] = {0};
    struct __ptrace_peeksiginfo_args range = {0, shared ? PTRACE_PEEKSIGINFO_SHARED : 0,
                                              COUNT(queue)};
    uint64_t set = 0;
    for (long got = range.nr; got == range.nr; range.off += got) {
        got = request(PTRACE_PEEKSIGINFO, tid, (uintptr_t)&range, (uintptr_t)queue);
        for (long i = 0; i < got; i++)
            set |= SIGNAL_BIT(queue[i].si_signo);
    }
    return set;
}

pid_t tracee_event_tid(pid_t tid)
{
    unsigned long message = 0;
    request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&message);
    /* A thread that was killed meanwhile stands at its exit, whose message is its status. */
    return tracee_siginfo(tid).si_code >> 8 == PTRACE_EVENT_EXIT ? 0 : (pid_t)message;
}

bool tracee_enters_syscall(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};
    request(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, (uintptr_t)&info);
    return info.op == PTRACE_SYSCALL_INFO_ENTRY;
}

remote_addr tracee_rseq(pid_t tid)
{
    struct __ptrace_rseq_configuration configuration = {0};
    request(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof configuration, (uintptr_t)&configuration);
    return configuration.rseq_abi_pointer;
}

enum dispatch tracee_dispatch(pid_t tid)
{
    const long get_config = 0x4211; /* PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG */
    struct {
        uint64_t mode;
        remote_addr selector, start, length;
    } config = {0};
    uint8_t word[sizeof(long)];
    request(get_config, tid, sizeof config, (uintptr_t)&config);
    if (!config.mode)
        return DISPATCH_OFF;
    bool lets_through =
        request(PTRACE_PEEKDATA, tid, config.selector & -sizeof word, (uintptr_t)word) == 0 &&
        !word[config.selector % sizeof word];
    return lets_through ? DISPATCH_IDLE : DISPATCH_BLOCKING;
}

long tracee_filter(pid_t tid, unsigned index, void *into)
{
    return request(PTRACE_SECCOMP_GET_FILTER, tid, index, (uintptr_t)into);
}

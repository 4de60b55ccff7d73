#include "tracee/waits.h"

#include "base/clock.h"
#include "tracee/descriptors.h"
#include "tracee/tracee.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* A thread that has used more processor time since a restart has been back in the program. */
#define RESTART_COST MILLISECOND

enum timeout_kind {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_RECEIVING,  /* SO_RCVTIMEO of the first argument */
    TIMEOUT_SENDING,    /* SO_SNDTIMEO. A stop also cuts short a write that is half done. */
    TIMEOUT_CONNECTING, /* the same */
    TIMEOUT_HIDDEN,
};

static const struct fragile_call {
    long number;
    enum timeout_kind kind;
    unsigned argument;
} fragile_calls[] = {
    {ARCH_SYS_EPOLL_WAIT, TIMEOUT_MILLISECONDS, 3},
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3},
    {SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3},
    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4},
    {SYS_semop, TIMEOUT_NONE, 0},
    {SYS_io_uring_enter, TIMEOUT_HIDDEN, 0},
    {SYS_read, TIMEOUT_RECEIVING, 0},
    {SYS_readv, TIMEOUT_RECEIVING, 0},
    {SYS_recvfrom, TIMEOUT_RECEIVING, 0},
    {SYS_recvmsg, TIMEOUT_RECEIVING, 0},
    {SYS_recvmmsg, TIMEOUT_RECEIVING, 0},
    {SYS_accept, TIMEOUT_RECEIVING, 0},
    {SYS_accept4, TIMEOUT_RECEIVING, 0},
    {SYS_connect, TIMEOUT_CONNECTING, 0},
    {SYS_write, TIMEOUT_SENDING, 0},
    {SYS_writev, TIMEOUT_SENDING, 0},
    {SYS_pwritev2, TIMEOUT_SENDING, 0},
    {SYS_sendto, TIMEOUT_SENDING, 0},
    {SYS_sendmsg, TIMEOUT_SENDING, 0},
    {SYS_sendmmsg, TIMEOUT_SENDING, 0},
    {SYS_sendfile, TIMEOUT_SENDING, 0},
    {SYS_splice, TIMEOUT_HIDDEN, 0},
};

static const struct fragile_call *fragile_call(long number)
{
    for (size_t i = 0; i < COUNT(fragile_calls); i++)
        if (fragile_calls[i].number == number)
            return &fragile_calls[i];
    return NULL;
}

static bool may_time_out(const struct fragile_call *call, pid_t tid, uint64_t argument)
{
    switch (call->kind) {
    case TIMEOUT_MILLISECONDS:
        return (int)argument > 0;
    case TIMEOUT_TIMESPEC:
        return argument != 0;
    case TIMEOUT_RECEIVING:
        return descriptor_is_socket(tid, (int)argument);
    default:
        return call->kind != TIMEOUT_NONE;
    }
}

bool wait_observe(struct wait *wait, pid_t tid, const struct blocked_call *blocked)
{
    struct status status;
    const struct fragile_call *call = fragile_call(blocked->number);
    if (!call || !may_time_out(call, tid, blocked->arguments[call->argument]) ||
        !procfs_status(tid, &status) || status.state != 'S')
        return false;
    if (status.sleeps != wait->sleeps && !wait->on_socket) {
        *wait = (struct wait){.sleeps = status.sleeps, .seen = clock_now()};
        if (!procfs_last_ran(tid, &wait->began))
            wait->began.nanoseconds = 0;
    }
    return true;
}

/* Reads the scheduler's clock of a processor by running there for a moment. 0 if it cannot. */
static uint64_t time_since(struct processor_time then)
{
    cpu_set_t usual;
    cpu_set_t there;
    CPU_ZERO(&there);
    CPU_SET(then.processor, &there);
    if (!then.nanoseconds || sched_getaffinity(0, sizeof usual, &usual) != 0 ||
        sched_setaffinity(0, sizeof there, &there) != 0)
        return 0;
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used); /* brings our own reading up to date */
    struct processor_time now;
    bool known = procfs_last_ran(gettid(), &now) && now.nanoseconds > then.nanoseconds;
    sched_setaffinity(0, sizeof usual, &usual);
    return known ? now.nanoseconds - then.nanoseconds : 0;
}

static bool is_on_socket(const struct fragile_call *call)
{
    return call->kind == TIMEOUT_RECEIVING || call->kind == TIMEOUT_SENDING ||
           call->kind == TIMEOUT_CONNECTING;
}

static uint64_t timeout_of_socket(const struct fragile_call *call, pid_t tid, uint64_t number)
{
    struct descriptor socket = descriptor_examine(tid, (int)number);
    return call->kind == TIMEOUT_RECEIVING ? socket.receiving_timeout : socket.sending_timeout;
}

static bool takes_what_comes(const struct blocked_call *call)
{
    uint64_t flags = call->number == SYS_recvfrom  ? call->arguments[3]
                     : call->number == SYS_recvmsg ? call->arguments[2]
                                                   : 0;
    bool wants_several = call->number == SYS_recvmmsg ||
                         (call->number == SYS_io_getevents && call->arguments[1] > 1);
    return !wants_several && !(flags & MSG_WAITALL);
}

bool wait_can_be_resumed(pid_t tid, const struct blocked_call *blocked)
{
    const struct fragile_call *call = fragile_call(blocked->number);
    if (!call || call->kind == TIMEOUT_HIDDEN || !takes_what_comes(blocked))
        return false;
    return !is_on_socket(call) ||
           (call->kind == TIMEOUT_RECEIVING && timeout_of_socket(call, tid, blocked->arguments[0]));
}

/* In nanoseconds; 0 if the call has none that can be changed. */
static uint64_t timeout_of(const struct fragile_call *call, const struct memory *memory,
                           const struct regs *regs)
{
    uint64_t argument = arch_syscall_argument(regs, call->argument);
    struct timespec length;
    if (is_on_socket(call))
        return timeout_of_socket(call, memory->tid, argument);
    if (call->kind == TIMEOUT_MILLISECONDS && (int)argument > 0)
        return (int)argument * MILLISECOND;
    if (call->kind == TIMEOUT_TIMESPEC && argument &&
        memory_read(memory, argument, &length, sizeof length) &&
        length.tv_sec < LONGEST_TIMEOUT_SECONDS)
        return length.tv_sec * SECOND + length.tv_nsec;
    return 0;
}

static uint64_t time_used(pid_t tid)
{
    struct schedule schedule;
    return procfs_schedule(tid, &schedule) ? schedule.running : 0;
}

/* Never too early: a wait that was not seen is taken to have just begun. */
static uint64_t deadline_of(const struct wait *wait, pid_t tid, uint64_t timeout)
{
    struct status status;
    /* This stop is one more sleep. A call that was restarted can have found the signal waiting. */
    bool same_wait =
        wait->sleeps && procfs_status(tid, &status) &&
        (status.sleeps == wait->sleeps + 1 || (wait->deadline && status.sleeps == wait->sleeps));
    /* It can also have ended without a sleep, and then the count fits the next wait. */
    if (same_wait && wait->deadline && wait->timeout == timeout &&
        time_used(tid) <= wait->ran + RESTART_COST)
        return wait->deadline;
    if (!same_wait || wait->deadline)
        return clock_now() + timeout;
    uint64_t elapsed = time_since(wait->began);
    uint64_t now = clock_now();
    if (elapsed < now - wait->seen)
        elapsed = now - wait->seen;
    return elapsed < timeout ? now + timeout - elapsed : now;
}

bool wait_rescue(struct wait *wait, const struct memory *memory, pid_t tid, struct regs *regs,
                 bool may_shorten)
{
    const struct fragile_call *call = fragile_call(arch_syscall_current(regs));
    struct status status;
    /* A second signal has come before the call could start again. */
    if (wait->deadline && !wait->restarting && wait_is_fragile(regs))
        wait->restarting =
            wait->on_socket || (procfs_status(tid, &status) && status.sleeps == wait->sleeps);
    if (!call || arch_syscall_result(regs) != -EINTR)
        return false;
    arch_set_syscall_result(regs, -ERESTARTNOHAND);
    if (wait->on_socket) {
        *wait = (struct wait){.deadline = wait->deadline, .restarting = true, .file = wait->file};
        return true;
    }
    uint64_t timeout = may_shorten ? timeout_of(call, memory, regs) : 0;
    uint64_t deadline = timeout ? deadline_of(wait, tid, timeout) : 0;
    *wait = (struct wait){.deadline = deadline, .timeout = timeout, .restarting = timeout != 0};
    return true;
}

static void shorten(struct wait *wait, const struct fragile_call *call, const struct memory *memory,
                    uint64_t left, struct regs *regs)
{
    uint64_t argument = (left + MILLISECOND - 1) / MILLISECOND;
    wait->timeout = argument * MILLISECOND;
    if (call->kind == TIMEOUT_TIMESPEC) {
        /* The program's own is constant. No wrapper of these calls reaches so far down its red
         * zone, and a signal frame leaves that alone. */
        struct timespec length = clock_timespec(left);
        argument = arch_sp(regs) - ARCH_RED_ZONE;
        wait->timeout = left;
        if (!memory_store(memory, argument, &length, sizeof length))
            return;
    }
    arch_set_syscall_argument(regs, call->argument, argument);
}

static void resume_on_socket(struct wait *wait, const struct fragile_call *call, pid_t tid,
                             const struct relay_job *relay, struct regs *regs)
{
    int number = (int)arch_syscall_argument(regs, 0);
    uint64_t file = descriptor_file(tid, number);
    /* Another thread has closed it, and the call must not go on with whatever has its number. */
    bool is_lost = wait->file && wait->file != file;
    bool connects = call->kind == TIMEOUT_CONNECTING;
    bool receives = call->kind == TIMEOUT_RECEIVING;
    /* A poll would not see all that ends a local socket's connect or send. */
    bool is_local = !receives && descriptor_examine(tid, number).is_local;
    long expiry = connects && !is_local ? -EINPROGRESS : -EAGAIN;
    *wait = (struct wait){.deadline = wait->deadline,
                          .on_socket = true,
                          .is_renewed = is_local && !connects,
                          .sp = arch_sp(regs),
                          .file = file};
    if (!is_lost && relay && !is_local &&
        relay_wait(relay, receives ? POLLIN : POLLOUT, wait->deadline, expiry))
        return;
    if (!is_lost && clock_now() < wait->deadline)
        return;
    *wait = (struct wait){0};
    arch_set_syscall_result(regs, expiry);
    tracee_set_regs(tid, regs);
}

void wait_resume(struct wait *wait, const struct memory *memory, pid_t tid, int number,
                 const struct relay_job *relay)
{
    struct regs regs;
    struct status status;
    wait->restarting = wait->on_socket = false;
    if (!tracee_regs(tid, &regs) || !wait_is_fragile(&regs) || !procfs_status(tid, &status) ||
        (number && status.caught & SIGNAL_BIT(number)))
        return;
    const struct fragile_call *call = fragile_call(arch_syscall_current(&regs));
    if (is_on_socket(call))
        return resume_on_socket(wait, call, tid, relay, &regs);
    uint64_t now = clock_now();
    uint64_t left = wait->deadline > now ? wait->deadline - now : 0;
    wait->sleeps = left ? status.sleeps + 1 : 0;
    wait->ran = time_used(tid);
    shorten(wait, call, memory, left, &regs);
    tracee_set_regs(tid, &regs);
}

void wait_enter(struct wait *wait, pid_t tid, const struct regs *regs)
{
    struct status status;
    wait->sleeps += wait->sleeps != 0; /* this stop is one */
    if (wait->on_socket && wait->sp != arch_sp(regs))
        *wait = (struct wait){0};
    if (wait->is_renewed && procfs_status(tid, &status))
        wait->sleeps = status.sleeps + 1;
}

bool wait_has_expired(const struct wait *wait, pid_t tid)
{
    struct status status;
    return !wait->is_renewed || (procfs_status(tid, &status) && status.sleeps <= wait->sleeps);
}

bool wait_is_fragile(const struct regs *regs)
{
    return arch_syscall_result(regs) == -ERESTARTNOHAND && fragile_call(arch_syscall_current(regs));
}

#include "tracee/stop.h"

#include "base/clock.h"
#include "tracee/procfs.h"

#include <poll.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* A sleeping tracer takes longer to wake than a hit takes to serve, so it polls for this long. */
#define POLLING_TIME (60 * MICROSECOND)
#define LONG_YIELD (500 * MICROSECOND)
#define LONGEST_ABSTINENCE (200 * MILLISECOND)
#define LONGEST_NAP (2 * MILLISECOND)

static enum stop_kind event_kind(int event, int number)
{
    switch (event) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_CLONE:
        return STOP_CHILD;
    case PTRACE_EVENT_VFORK:
        return STOP_VFORK;
    case PTRACE_EVENT_VFORK_DONE:
        return STOP_VFORK_DONE;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_EXIT:
        return STOP_EXITING;
    case PTRACE_EVENT_STOP:
        return number == SIGTRAP ? STOP_QUIET : STOP_GROUP;
    default:
        return number == (SIGTRAP | 0x80) ? STOP_SYSCALL : STOP_SIGNAL;
    }
}

struct stop stop_classify(const siginfo_t *info)
{
    if (!info->si_pid)
        return (struct stop){STOP_NONE, 0, 0};
    if (info->si_code == CLD_EXITED)
        return (struct stop){STOP_DEAD, info->si_pid, info->si_status};
    if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        return (struct stop){STOP_DEAD, info->si_pid, 128 + info->si_status};
    int number = info->si_status & 0xff;
    return (struct stop){event_kind(info->si_status >> 8, number), info->si_pid, number};
}

struct stop stop_peek(pid_t tid)
{
    siginfo_t info;
    info.si_pid = 0;
    if (waitid(tid ? P_PID : P_ALL, tid, &info,
               WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) != 0)
        return (struct stop){tid ? STOP_MISSING : STOP_NONE, tid, 0};
    return stop_classify(&info);
}

struct stop stop_await(pid_t tid, uint64_t deadline)
{
    for (uint64_t since = clock_now();; stop_idle(since)) {
        struct stop stop = stop_peek(tid);
        uint64_t now = clock_now();
        if (stop.kind != STOP_NONE || now >= deadline)
            return stop;
        /* A dead leader is not reported while its process has other threads. */
        if (now - since > LONGEST_NAP && !procfs_is_alive(tid))
            return stop_peek(tid);
    }
}

void stop_take(struct stop stop)
{
    siginfo_t info;
    waitid(P_PID, stop.tid, &info,
           (stop.kind == STOP_DEAD ? WEXITED : WSTOPPED) | WNOHANG | __WALL | __WNOTHREAD);
}

/* One for the life of the process, as SIGCHLD is. */
static int child_signal_fd(void)
{
    static int fd = -1;
    if (fd < 0) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGCHLD);
        fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    }
    return fd;
}

bool stop_sleep(int wake_fd, uint64_t deadline)
{
    struct pollfd fds[] = {{wake_fd, POLLIN, 0}, {child_signal_fd(), POLLIN, 0}};
    uint64_t now = clock_now();
    struct timespec timeout = clock_timespec(deadline > now ? deadline - now : 0);
    if (ppoll(fds, COUNT(fds), &timeout, NULL) <= 0)
        return false;
    struct signalfd_siginfo info;
    if (fds[1].revents && read(fds[1].fd, &info, sizeof info) < 0)
        sched_yield();
    return fds[0].revents;
}

static uint64_t polling_resumes;

bool stop_is_worth_polling(uint64_t since, uint64_t now)
{
    return now - since <= POLLING_TIME && now >= polling_resumes;
}

/* With no core to spare, a yield gives a whole time slice away, and a sleeper is woken sooner. */
void stop_yield(void)
{
    uint64_t began = clock_now();
    sched_yield();
    uint64_t now = clock_now(), lost = now - began;
    if (lost > LONG_YIELD)
        polling_resumes = now + clock_earlier(20 * lost, LONGEST_ABSTINENCE);
}

void stop_idle(uint64_t since)
{
    uint64_t now = clock_now();
    if (!stop_is_worth_polling(since, now))
        stop_sleep(-1, now + LONGEST_NAP);
}

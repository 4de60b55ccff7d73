#include "cli/signals.h"

#include "base/clock.h"
#include "base/say.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

/* A signal to a process group reaches the program too, within this time, and is not sent again. */
#define SAME_SIGNAL_WITHIN (50 * MILLISECOND)

/* A program that has not stopped this long after Ctrl-Z is not going to. */
#define STOP_PATIENCE (2 * SECOND)
#define STOP_POLL (5 * MILLISECOND)

static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int stopping[] = {SIGTSTP, SIGTTIN, SIGTTOU};
static const int others[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGCONT};

#define IS_AMONG(number, list) is_among(number, list, COUNT(list))

static bool is_among(int number, const int *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == number)
            return true;
    return false;
}

static void set_add(sigset_t *set, const int *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sigaddset(set, list[i]);
}

static void mask_change(int how, const int *list, size_t count)
{
    sigset_t set;
    sigemptyset(&set);
    set_add(&set, list, count);
    pthread_sigmask(how, &set, NULL);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct error *signals_open(pid_t program, bool has_prompt, struct signals *out)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    set_add(&set, ending, COUNT(ending));
    set_add(&set, stopping, COUNT(stopping));
    set_add(&set, others, COUNT(others));
    if (is_ignored(SIGHUP)) /* nohup */
        sigdelset(&set, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    mask_change(SIG_BLOCK, (const int[]){SIGCHLD}, 1);

    if (has_prompt)
        sigdelset(&set, SIGINT);
    *out = (struct signals){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), program};
    return out->fd < 0 ? error_errno("cannot wait for signals") : NULL;
}

void signals_close(struct signals *signals)
{
    close(signals->fd);
}

void signals_allow_death(bool is_allowed)
{
    for (size_t i = 0; i < COUNT(ending); i++)
        if (!is_ignored(ending[i]))
            mask_change(is_allowed ? SIG_UNBLOCK : SIG_BLOCK, &ending[i], 1);
}

/* A terminal signals the whole process group; but when it hangs up, only the session's leader. */
static bool reached_program(const struct signalfd_siginfo *info)
{
    bool is_leader = getsid(0) == getpid();
    return info->ssi_code == SI_KERNEL && info->ssi_signo != SIGALRM &&
           !(info->ssi_signo == SIGHUP && is_leader);
}

static bool signal_read(const struct signals *signals, struct signalfd_siginfo *info)
{
    return read(signals->fd, info, sizeof *info) == sizeof *info;
}

static void signal_take(struct signals *signals, const struct signalfd_siginfo *info,
                        bool has_program, uint64_t now)
{
    int number = (int)info->ssi_signo;
    if (!has_program) {
        signals->was_interrupted |= IS_AMONG(number, ending);
        if (number == SIGTSTP)
            say("not stopping, since the target would stop too; detach first");
        return;
    }
    if (!reached_program(info) && !signals->received[number])
        signals->received[number] = now;
    if (IS_AMONG(number, stopping) || number == SIGCONT) {
        signals->stop_signal = number == SIGCONT ? 0 : number;
        signals->stop_received = now;
    }
}

static void pass_on(struct signals *signals, const struct tracer *tracer, uint64_t now)
{
    for (int number = 1; number < NSIG; number++) {
        uint64_t received = signals->received[number];
        if (!received || now < received + SAME_SIGNAL_WITHIN)
            continue;
        signals->received[number] = 0;
        bool is_wanted = number == SIGCONT
                             ? tracer_sees_stopped(tracer, signals->program)
                             : tracer_last_signal(tracer, number) + SAME_SIGNAL_WITHIN < received;
        if (is_wanted)
            kill(signals->program, number);
    }
}

/* Were ptracer to stop first, the program could not run its handler, or stop. */
static void follow_stop(struct signals *signals, const struct tracer *tracer, uint64_t now)
{
    int number = signals->stop_signal;
    if (tracer_sees_stopped(tracer, signals->program)) {
        signals->stop_signal = 0;
        signals->received[number] = 0;
        raise(number);
        mask_change(SIG_UNBLOCK, &number, 1);
        mask_change(SIG_BLOCK, &number, 1);
    } else if (now > signals->stop_received + STOP_PATIENCE) {
        signals->stop_signal = 0;
    }
}

void signals_serve(struct signals *signals, const struct tracer *tracer)
{
    uint64_t now = clock_now();
    bool has_program = signals->program && tracer_holds(tracer, signals->program);
    for (struct signalfd_siginfo info; signal_read(signals, &info);)
        signal_take(signals, &info, has_program, now);
    if (!has_program) {
        memset(signals->received, 0, sizeof signals->received);
        signals->stop_signal = 0;
        return;
    }
    pass_on(signals, tracer, now);
    if (signals->stop_signal)
        follow_stop(signals, tracer, now);
}

uint64_t signals_deadline(const struct signals *signals)
{
    uint64_t deadline = signals->stop_signal ? clock_now() + STOP_POLL : UINT64_MAX;
    for (int number = 1; number < NSIG; number++)
        if (signals->received[number] && signals->received[number] + SAME_SIGNAL_WITHIN < deadline)
            deadline = signals->received[number] + SAME_SIGNAL_WITHIN;
    return deadline;
}

bool signals_ask_to_end(struct signals *signals)
{
    for (struct signalfd_siginfo info; signal_read(signals, &info);)
        signals->was_interrupted |= IS_AMONG((int)info.ssi_signo, ending);
    return signals->was_interrupted;
}

static bool is_running(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid;
}

void signals_await_program(struct signals *signals)
{
    sigset_t set;
    sigemptyset(&set);
    set_add(&set, ending, COUNT(ending));
    set_add(&set, others, COUNT(others));
    sigdelset(&set, SIGCONT);
    sigaddset(&set, SIGCHLD);
    mask_change(SIG_UNBLOCK, stopping, COUNT(stopping));
    for (int number = 1; number < NSIG; number++)
        if (signals->received[number] && is_running(signals->program))
            kill(signals->program, number);

    while (is_running(signals->program)) {
        siginfo_t info;
        int number = sigwaitinfo(&set, &info);
        struct signalfd_siginfo received = {.ssi_signo = number, .ssi_code = info.si_code};
        if (number > 0 && number != SIGCHLD && !reached_program(&received))
            kill(signals->program, number);
    }
}

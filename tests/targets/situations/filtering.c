/* Two threads make calls at full speed, and are told to come under seccomp filters meanwhile. */
#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum {
    WORKERS = 2
};

static struct sock_filter code[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 2, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
};
static const struct sock_fprog against_stubs = {sizeof code / sizeof *code, code};

static volatile long made[WORKERS];

TRACED long measure(long worker, long number, const char *text)
{
    return worker + number + strlen(text);
}

/* A fault in a stub would cost the program its handler, since the signal is blocked. */
static void *work(void *worker)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (long own = (long)worker;; made[own]++)
        REQUIRE(measure(own, made[own], "four") == own + made[own] + 4);
    return NULL;
}

static void await_calls(long count)
{
    for (int i = 0; i < WORKERS; i++)
        for (long enough = made[i] + count; made[i] < enough;)
            usleep(100);
}

/* As in libseccomp, whose code does not show which call it makes. */
TRACED long seccomp_load(long number)
{
    REQUIRE(syscall(number, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1);
    return syscall(number, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &against_stubs);
}

static void never(int number)
{
    _exit(100 + number);
}

int main(void)
{
    pthread_t thread;
    signal(SIGSEGV, never);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    for (long i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&thread, NULL, work, (void *)i) == 0);
    while (next_request()) {
        await_calls(20);
        if (strcmp(request, "in vain") == 0)
            REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) == -1);
        else if (strcmp(request, "by a library") == 0)
            REQUIRE(seccomp_load(SYS_seccomp) == 0);
        else
            REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                            &against_stubs) == 0);
        await_calls(20);
        REQUIRE(signal(SIGSEGV, never) == never);
    }
    _exit(0);
}

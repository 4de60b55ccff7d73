/*
 * Usage: confined POLICY THREAD WHEN. Two threads make traced calls. THREAD (main, worker or both)
 * submits to the policy WHEN (early: before its greeting; late: at its first request).
 */
#include "target.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    SET_MDWE = 65,
    REFUSE_EXEC_GAIN = 1
};

static const char *policy, *confined_thread;
static int to_worker[2], from_worker[2];

static void filter(const int *numbers, unsigned listed, unsigned otherwise)
{
    struct sock_filter code[32] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short len = 1;
    for (; *numbers >= 0; numbers++) {
        code[len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *numbers, 0, 1);
        code[len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    code[len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){len, code}) == 0);
}

static void forbid(int number, unsigned action)
{
    filter((int[]){number, -1}, action, SECCOMP_RET_ALLOW);
}

static bool is(const char *name)
{
    return strcmp(policy, name) == 0;
}

static void confine(const char *thread)
{
    if (strcmp(confined_thread, thread) != 0 && strcmp(confined_thread, "both") != 0)
        return;
    if (is("mmap_kills"))
        forbid(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
    else if (is("mmap_traps"))
        forbid(SYS_mmap, SECCOMP_RET_TRAP);
    else if (is("mmap_fails"))
        forbid(SYS_mmap, SECCOMP_RET_ERRNO | EPERM);
    else if (is("munmap_kills"))
        forbid(SYS_munmap, SECCOMP_RET_KILL_PROCESS);
    else if (is("sigaction_kills"))
        forbid(SYS_rt_sigaction, SECCOMP_RET_KILL_PROCESS);
    else if (is("allow_list"))
        filter((int[]){SYS_read, SYS_write, SYS_exit_group, -1}, SECCOMP_RET_ALLOW,
               SECCOMP_RET_KILL_PROCESS);
    else if (is("no_new_code")) /* older kernels lack it, and leave the process unconfined */
        prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0);
    else if (is("no_memory"))
        REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) == 0);
    else
        REQUIRE(is("no_descriptors") && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
}

TRACED long traced_double(long x)
{
    return x * 2;
}

static void make_call(void)
{
    static long x;
    x++;
    REQUIRE(traced_double(x) == x * 2);
    print_line("call %ld traced_double %ld return %ld 0", LONG_MIN, x, x * 2);
}

static void *work(void *unused)
{
    for (char order; read(to_worker[0], &order, 1) == 1;) {
        if (order == 'c')
            confine("worker");
        else if (order == 'w')
            make_call();
        REQUIRE(write(from_worker[1], "", 1) == 1);
    }
    return unused;
}

static void tell_worker(char order)
{
    REQUIRE(write(to_worker[1], &order, 1) == 1 && read(from_worker[0], &order, 1) == 1);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4 && pipe(to_worker) == 0 && pipe(from_worker) == 0);
    policy = argv[1];
    confined_thread = argv[2];
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    tell_worker('-'); /* until it has started, it has another mask */
    pid_t pid = getpid();
    long confine_at = strcmp(argv[3], "late") == 0;
    for (long round = 0; round == 0 || read_request(); round++) {
        if (round == confine_at) {
            tell_worker('c');
            confine("main");
        }
        if (round == 0) {
            print_line("ready %d", pid);
            continue;
        }
        make_call();
        tell_worker('w');
        print_line("ok");
    }
    _exit(0);
}

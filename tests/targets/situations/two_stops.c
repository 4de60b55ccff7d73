/*
 * Usage: two_stops COUNT sleeping|polling|one_core. The least that a ptrace tracer can do for a
 * call: two breakpoint stops, each with a look at the registers. Prints the nanoseconds for both.
 */
#include "target.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

static void be_traced(long count)
{
    struct timespec from, to;
    REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    clock_gettime(CLOCK_MONOTONIC, &from);
    for (long i = 0; i < count; i++)
        __asm__ volatile("int3; int3");
    clock_gettime(CLOCK_MONOTONIC, &to);
    print_line("took %.1f", ((to.tv_sec - from.tv_sec) * 1e9 + to.tv_nsec - from.tv_nsec) / count);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    if (strcmp(argv[2], "one_core") == 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    }
    pid_t child = fork();
    if (child == 0) {
        be_traced(atol(argv[1]));
        return 0;
    }
    int flags = WEXITED | (strcmp(argv[2], "polling") == 0 ? WNOHANG : 0);
    for (;;) {
        siginfo_t stop = {0};
        REQUIRE(waitid(P_PID, child, &stop, flags) == 0);
        if (stop.si_pid == 0)
            continue;
        if (stop.si_code != CLD_TRAPPED)
            return stop.si_status != 0;
        struct user_regs_struct registers;
        REQUIRE(ptrace(PTRACE_GETREGS, child, NULL, &registers) == 0);
        REQUIRE(ptrace(PTRACE_CONT, child, NULL, NULL) == 0);
    }
}

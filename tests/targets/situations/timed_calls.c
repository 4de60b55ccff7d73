/* Usage: timed_calls COUNT [mask]. Prints the nanoseconds for a call of work, or of sigprocmask. */
#include "target.h"

#include <signal.h>
#include <time.h>

TRACED long work(long a, long b)
{
    long r = a * 31 + b;
    return (r ^ (r >> 7)) + a * b;
}

static long change_mask(long a, long b)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    return sigprocmask(a % 2 ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL) + b;
}

int main(int argc, char **argv)
{
    long count = atol(argv[1]), sum = 0;
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    for (long i = 0; i < count; i++)
        sum += argc > 2 ? change_mask(i, sum & 255) : work(i, sum & 255);
    clock_gettime(CLOCK_MONOTONIC, &to);
    print_line("took %.1f", ((to.tv_sec - from.tv_sec) * 1e9 + to.tv_nsec - from.tv_nsec) / count);
    return 0;
}

/* Calls a function argv[1] times, and prints the nanoseconds that each call took. */
#include "target.h"

#include <signal.h>
#include <time.h>

TRACED long work(long a, long b)
{
    long r = a * 31 + b;
    return (r ^ (r >> 7)) + a * b;
}

/*
 * Its first instruction, and the one after its call, are jumps. A tracer carries those out itself,
 * so tracing it takes the same two stops with and without code injected into the target.
 */
long jumpy(long a, long b), call_jumpy(long a, long b);
__asm__(".text; .globl jumpy; .type jumpy, @function;"
        "jumpy: jmp 1f; 1: lea (%rdi, %rsi), %rax; ret; .size jumpy, . - jumpy;"
        ".globl call_jumpy; .type call_jumpy, @function;"
        "call_jumpy: call jumpy; jmp 1f; 1: ret; .size call_jumpy, . - call_jumpy");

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
    long (*other)(long, long) = argc < 3 ? NULL : argv[2][0] == 'j' ? call_jumpy : change_mask;
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    for (long i = 0; i < count; i++)
        sum += other ? other(i, sum & 255) : work(i, sum & 255);
    clock_gettime(CLOCK_MONOTONIC, &to);
    print_line("took %.1f", ((to.tv_sec - from.tv_sec) * 1e9 + to.tv_nsec - from.tv_nsec) / count);
    return 0;
}

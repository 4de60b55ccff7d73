/* A chain of calls to `leaf`: plain, inlined, through libc and through a signal handler. */
#include "target.h"

#include <signal.h>

static volatile int sink;

TRACED void leaf(int way)
{
    sink = way;
}

static inline __attribute__((always_inline)) void folded(void)
{
    leaf(1); /* in folded */
    sink++;
}

TRACED void outer(void)
{
    folded(); /* in outer */
    sink++;
}

static int compare(const void *a, const void *b)
{
    leaf(2);
    return a < b;
}

static void handler(int number)
{
    leaf(3);
    sink = number;
}

TRACED void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        leaf(4);
    sink++;
}

int main(void)
{
    int pair[2] = {0};
    signal(SIGUSR1, handler);
    while (next_request()) {
        outer(); /* in main */
        qsort(pair, 2, sizeof *pair, compare);
        raise(SIGUSR1);
        recurse(request_number());
    }
    return 0;
}

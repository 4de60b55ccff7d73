/* Parameters that change before the first instruction. Each is called with 1 and 2. */
#include "target.h"

#define NOINLINE __attribute__((noinline))

static volatile long one = 1, two = 2;

NOINLINE static void copied(long a, long b)
{
    a = b;
    print_line("%ld %ld", a, b);
}

NOINLINE static void swapped(long a, long b)
{
    long first = a;
    a = b;
    b = first;
    print_line("%ld %ld", a, b);
}

NOINLINE static void moved(long a, long b)
{
    a += 5;
    b = -b;
    print_line("%ld %ld", a, b);
}

NOINLINE static void reset(long a, long b)
{
    for (a = 0; a < b; a++)
        print_line("%ld", a);
}

NOINLINE void exported(long a, long b)
{
    a = b;
    print_line("%ld %ld", a, b);
}

int main(void)
{
    copied(one, two);
    swapped(one, two);
    moved(one, two);
    reset(one, two);
    exported(one, two);
    return 0;
}

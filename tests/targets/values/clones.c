/* Functions that gcc clones, splits and inlines. */
#include "target.h"

struct pair {
    long a, b;
};

static volatile long sink;

__attribute__((noinline)) static long scaled(long unused, long factor, long n)
{
    (void)unused;
    for (long i = 0; i < n; i++)
        sink += factor;
    return n * factor;
}

__attribute__((noinline)) static long second(const struct pair *pair, long extra)
{
    return sink = pair->b + extra;
}

__attribute__((noinline)) static long ignored(long n)
{
    sink = n;
    return n * 1000 + 7;
}

/* Its cheap test is inlined into callers, and the rest becomes a part. */
long split(long n)
{
    if (__builtin_expect(n < 10, 1))
        return 0;
    for (long i = 0; i < n; i++) {
        print_line("%ld %ld", i, sink);
        sink = strtol(request, NULL, i) + strtol(request, NULL, n);
    }
    print_line("%ld %ld %ld", n, sink, sink);
    return n;
}

static inline __attribute__((always_inline)) void tiny(long step)
{
    sink += step;
}

static inline __attribute__((always_inline)) void middle(long step)
{
    tiny(step); /* in middle */
    sink = 0;
}

TRACED void host(long step)
{
    middle(step); /* in host */
}

TRACED void through_head(long n)
{
    sink = split(n);
}

int main(int argc, char **argv)
{
    struct pair pair = {argc, argc + 1};
    long (*volatile whole)(long) = split;
    sink = scaled(argc, 3, argc + 1) + scaled((long)argv, 3, argc + 4);
    sink = second(&pair, argc + 9);
    ignored(argc);
    whole(argc);
    whole(argc + 10);
    through_head(argc + 1);
    through_head(argc + 11);
    host(argc + 4);
    return 0;
}

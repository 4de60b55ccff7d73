/* Calls serve() argv[1] times from seven frames down, and prints the nanoseconds for each. */
#include "target.h"

#include <time.h>

struct request {
    long id;
    int flags;
    double weight;
    const char *path;
};

static volatile long sink;

TRACED long serve(const struct request *req)
{
    return req->id;
}

/* With main and the three frames below it, these make seven. */
TRACED void descend(int depth, long count)
{
    struct request req = {1, 2, 3.5, "/item/3"};
    if (depth > 1)
        descend(depth - 1, count);
    for (long i = 0; depth == 1 && i < count; i++)
        sink = serve(&req);
    sink++;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long count = atol(argv[1]);
    struct timespec from, to;
    for (int round = 0; round < 2; round++) { /* the first fills the caches */
        clock_gettime(CLOCK_MONOTONIC, &from);
        descend(3, round ? count : 1);
        clock_gettime(CLOCK_MONOTONIC, &to);
    }
    print_line("took %.1f",
               ((to.tv_sec - from.tv_sec) * 1e9 + (to.tv_nsec - from.tv_nsec)) / count);
    return 0;
}

/* Usage: paging locks|discards. It locks all future memory, or drops its code at each request. */
#include "target.h"

#include <sys/mman.h>

TRACED long traced_step(long number)
{
    return number + 1;
}

int main(int argc, char **argv)
{
    bool locks = argc > 1 && !strcmp(argv[1], "locks");
    if (locks)
        REQUIRE(mlockall(MCL_FUTURE) == 0);
    while (next_request()) {
        if (!locks && request_number())
            REQUIRE(madvise((void *)((long)traced_step & -4096), 4096, MADV_DONTNEED) == 0);
        REQUIRE(traced_step(1) == 2);
    }
    return 0;
}

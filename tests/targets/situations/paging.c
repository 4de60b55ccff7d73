/*
 * Usage: paging locks|bare|discards. It locks all future memory, or unmaps its vDSO, or drops its
 * code at each request for more than 0.
 */
#include "target.h"

#include <sys/auxv.h>
#include <sys/mman.h>

TRACED long traced_step(long number)
{
    return number + 1;
}

static void unmap_vdso(void)
{
    char line[512];
    unsigned long start, end;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        if (sscanf(line, "%lx-%lx", &start, &end) == 2 && start == getauxval(AT_SYSINFO_EHDR))
            munmap((void *)start, end - start); /* a kernel that seals it refuses */
}

int main(int argc, char **argv)
{
    bool locks = argc > 1 && !strcmp(argv[1], "locks");
    if (locks)
        REQUIRE(mlockall(MCL_FUTURE) == 0);
    if (argc > 1 && !strcmp(argv[1], "bare"))
        unmap_vdso();
    while (next_request()) {
        if (!locks && request_number())
            REQUIRE(madvise((void *)((long)traced_step & -4096), 4096, MADV_DONTNEED) == 0);
        REQUIRE(traced_step(1) == 2);
    }
    return 0;
}

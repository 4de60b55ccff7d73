/*
 * To be preloaded into ptracer. While the file "collecting" says so, a look at a stop collects it,
 * as in a tracer with no guard. That is only safe while the target does nothing but hit probes.
 */
#include "target.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static volatile struct {
    int64_t collects, collected;
} * shared;

__attribute__((constructor)) static void map_file(void)
{
    int fd = open("collecting", O_RDWR);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(shared != MAP_FAILED);
    close(fd);
}

int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    int dropped = shared->collects ? WNOWAIT : 0;
    long result = syscall(SYS_waitid, type, id, info, options & ~dropped, NULL);
    if (dropped && result == 0 && info->si_pid)
        shared->collected++;
    return result;
}

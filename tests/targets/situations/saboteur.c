/*
 * Preloaded into ptracer. It counts the calls through which a target is changed, and kills the
 * process just before number KILL_AT. While the file STALL_WHILE exists, writes to a session wait.
 */
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void count_change(void)
{
    static long changes;
    const char *limit = getenv("KILL_AT");
    if (limit && __atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST) == atol(limit))
        kill(getpid(), SIGKILL);
}

static void stall(long fd)
{
    const char *gate = getenv("STALL_WHILE");
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", (int)fd);
    if (!gate || readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/ptracer.data."))
        return;
    while (truncate(gate, 1) == 0) /* which tells the test that a write waits */
        usleep(1000);
}

/* An assembler name of its own frees the wrapper from the prototype in libc's headers. */
#define WRAP(name, before)                                                           \
    long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
    long wrap_##name(long a, long b, long c, long d, long e, long f)                 \
    {                                                                                \
        static long (*real)(long, ...);                                              \
        if (!real)                                                                   \
            real = dlsym(RTLD_NEXT, #name);                                          \
        before;                                                                      \
        return real(a, b, c, d, e, f);                                               \
    }

WRAP(ptrace, count_change())
WRAP(process_vm_writev, count_change())
WRAP(pwrite, count_change(); stall(a))
WRAP(write, stall(a))
WRAP(writev, stall(a))

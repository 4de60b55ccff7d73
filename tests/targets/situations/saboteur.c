/*
 * Preloaded into ptracer. It counts the calls through which a target is changed, and kills the
 * process just before number KILL_AT. While the file STALL_WHILE exists, writes to a session wait,
 * and so does the making of one. While STALL_INFLATE_WHILE exists, decompression waits.
 * While STALL_EXE_WHILE does, so does the first look at a process's executable after opening it.
 * While STALL_EVENT_WHILE does, so does the request for a new child's id.
 */
#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static void count_change(void)
{
    static long changes;
    const char *limit = getenv("KILL_AT");
    if (limit && __atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST) == atol(limit))
        kill(getpid(), SIGKILL);
}

static void wait_at(const char *setting)
{
    const char *gate = getenv(setting);
    while (gate && truncate(gate, 1) == 0) /* which tells the test that a call waits */
        usleep(1000);
}

static void stall_path(const char *path)
{
    if (strstr(path, "/ptracer.data.") || strstr(path, "/.ptracer-"))
        wait_at("STALL_WHILE");
}

static void stall(long fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", (int)fd);
    if (getenv("STALL_WHILE") && readlink(link, path, sizeof path - 1) > 0)
        stall_path(path);
}

static void pass_exe(const char *path, int opens)
{
    static int was_opened;
    if (strncmp(path, "/proc/", 6) != 0 || !strstr(path, "/exe"))
        return;
    if (was_opened && !opens)
        wait_at("STALL_EXE_WHILE");
    was_opened |= opens;
}

static void pass_syscall(long number, long request)
{
    if (number == SYS_ptrace)
        count_change();
    if (number == SYS_ptrace && request == PTRACE_GETEVENTMSG)
        wait_at("STALL_EVENT_WHILE");
}

/* An assembler name of its own frees the wrapper from the prototype in libc's headers. */
#define WRAP(name, before)                                                                   \
    long wrap_##name(long a, long b, long c, long d, long e, long f, long g) __asm__(#name); \
    long wrap_##name(long a, long b, long c, long d, long e, long f, long g)                 \
    {                                                                                        \
        static long (*real)(long, ...);                                                      \
        if (!real)                                                                           \
            real = dlsym(RTLD_NEXT, #name);                                                  \
        before;                                                                              \
        return real(a, b, c, d, e, f, g);                                                    \
    }

WRAP(syscall, pass_syscall(a, b))
WRAP(process_vm_writev, count_change())
WRAP(pwrite, count_change(); stall(a))
WRAP(write, stall(a))
WRAP(writev, stall(a))
WRAP(mkdir, stall_path((const char *)a))
WRAP(statx, stall_path((const char *)b))
WRAP(open, pass_exe((const char *)a, 1))
WRAP(readlink, pass_exe((const char *)a, 0))
WRAP(uncompress, wait_at("STALL_INFLATE_WHILE"))

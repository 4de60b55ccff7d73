/* SPDX-License-Identifier: MIT */

/*
 * The library never looks for a tracer. Each call passes through an exported hook that does
 * nothing, and a tracer probes the hooks like any other function: that is why it can attach at any
 * time, and why a call is in force when it returns.
 */
#include "ptracer-ctl.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum level {
    LEVEL_NONE,
    LEVEL_ERROR,
    LEVEL_WARNING,
    LEVEL_INFO,
    LEVEL_DEBUG,
};

static enum level log_level = LEVEL_ERROR;

#ifdef __clang__
#define WHOLE __attribute__((noinline, used))
#else
#define WHOLE __attribute__((noipa))
#endif

/* The name in the assembler's comment keeps the compiler from merging the hooks. */
#define DEFINE_HOOK(name, parameter, argument)                            \
    void name(parameter);                                                 \
    WHOLE void name(parameter)                                            \
    {                                                                     \
        __asm__ volatile("/* " #name " */" : : "r"(argument) : "memory"); \
    }

DEFINE_HOOK(ptracer_hook_start, void, 0)
DEFINE_HOOK(ptracer_hook_stop, void, 0)
DEFINE_HOOK(ptracer_hook_session_start, void, 0)
DEFINE_HOOK(ptracer_hook_session_stop, void, 0)
DEFINE_HOOK(ptracer_hook_mark, const char *text, text)

/* One write, so that the lines of several threads do not mix. */
static void log_line(enum level level, const char *function, const char *what)
{
    static const char *const names[] = {"", "error", "warning", "info", "debug"};
    if (level > log_level)
        return;
    char line[256];
    int len =
        snprintf(line, sizeof line, "ptracer-ctl: %s: %s: %s\n", names[level], function, what);
    while (write(STDERR_FILENO, line, len) < 0 && errno == EINTR)
        continue;
}

__attribute__((constructor)) static void log_level_read(void)
{
    const char *text = secure_getenv("PTRACER_CTL_LOG");
    int saved = errno;
    if (text && text[0] >= '0' && text[0] <= '0' + LEVEL_DEBUG && !text[1])
        log_level = text[0] - '0';
    else if (text && *text)
        log_line(LEVEL_ERROR, "PTRACER_CTL_LOG", "expected a level from 0 to 4; using 1");
    errno = saved;
}

static bool is_traced(void)
{
    char status[1024] = "";
    int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool has_read = read(fd, status, sizeof status - 1) > 0;
    close(fd);
    return has_read && !strstr(status, "\nTracerPid:\t0\n");
}

/* Only this slow path asks whether there is a tracer. */
__attribute__((cold)) static void log_call(enum level level, const char *function, const char *what)
{
    static atomic_bool has_warned;
    int saved = errno;
    if (is_traced())
        log_line(level, function, what);
    else if (!atomic_exchange(&has_warned, true))
        log_line(LEVEL_WARNING, function, "nothing traces this process, so calls do nothing");
    else
        log_line(LEVEL_DEBUG, function, "not traced");
    errno = saved;
}

static void steer(void hook(void), const char *function, const char *what)
{
    if (log_level >= LEVEL_WARNING)
        log_call(LEVEL_INFO, function, what);
    hook();
}

void ptracer_start(void)
{
    steer(ptracer_hook_start, __func__, "resuming");
}

void ptracer_stop(void)
{
    steer(ptracer_hook_stop, __func__, "pausing");
}

void ptracer_session_start(void)
{
    steer(ptracer_hook_session_start, __func__, "opening a session");
}

void ptracer_session_stop(void)
{
    steer(ptracer_hook_session_stop, __func__, "finishing the session");
}

void ptracer_mark(const char *text)
{
    if (!text) {
        if (log_level >= LEVEL_ERROR)
            log_call(LEVEL_ERROR, __func__, "the text is a null pointer; no mark is made");
        return;
    }
    if (log_level >= LEVEL_WARNING && strnlen(text, PTRACER_MARK_MAX + 1) > PTRACER_MARK_MAX)
        log_call(LEVEL_WARNING, __func__, "the text is longer than PTRACER_MARK_MAX, and is cut");
    else if (log_level >= LEVEL_WARNING)
        log_call(LEVEL_DEBUG, __func__, "marking");
    ptracer_hook_mark(text);
}

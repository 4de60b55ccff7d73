/*
 * A target's side of the pipes that a test drives it through (Target in harness/target.py):
 *
 *     while (next_request())
 *         serve(request_number());
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/** Keeps a function whole, called, and true to the calling convention. */
#ifdef __clang__
#define TRACED __attribute__((noinline, weak))
#else
#define TRACED __attribute__((noipa))
#endif

/** Ends the program with status 70 unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : target_fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void target_fail(const char *file, int line,
                                                         const char *what)
{
    dprintf(STDERR_FILENO, "%s:%d: %s is false (errno %d)\n", file, line, what, errno);
    _exit(70);
}

/** Prints a line in one write, so that threads, handlers and child processes can all use it. */
__attribute__((format(printf, 1, 2))) static inline void print_line(const char *format, ...)
{
    char line[512];
    va_list args;
    va_start(args, format);
    int len = vsnprintf(line, sizeof line, format, args);
    va_end(args);
    REQUIRE(len >= 0 && len < (int)sizeof line);
    line[len++] = '\n';
    REQUIRE(write(STDOUT_FILENO, line, len) == len);
}

static char request[256];

/** Reads a line into `request`. False at the end of the input. */
static inline bool read_request(void)
{
    for (size_t len = 0; len < sizeof request; len++) {
        ssize_t got = read(STDIN_FILENO, &request[len], 1);
        REQUIRE(got >= 0);
        if (got == 0 || request[len] == '\n') {
            request[len] = '\0';
            return got;
        }
    }
    target_fail(__FILE__, __LINE__, "the request fits");
}

/** Says "ready PID" the first time and "ok" later, and then waits for a request. */
static inline bool next_request(void)
{
    static bool greeted;
    if (greeted)
        print_line("ok");
    else
        print_line("ready %d", getpid());
    greeted = true;
    return read_request();
}

static inline long request_number(void)
{
    return strtol(request, NULL, 0);
}

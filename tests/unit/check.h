/*
 * A unit test is one file that includes this header and defines cases with TEST(name) { ... }.
 * The program runs them all, or those named on its command line, and stops at the first failure.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define TEST(name)                                                       \
    static void test_##name(void);                                       \
    __attribute__((constructor)) static void enlist_##name(void)         \
    {                                                                    \
        vec_push(&check_cases, (struct check_case){#name, test_##name}); \
    }                                                                    \
    static void test_##name(void)

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/** For integers of any type. */
#define CHECK_EQ(got, wanted) \
    check_equal(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(wanted))

/** For C strings, either of which may be NULL. */
#define CHECK_STR(got, wanted) check_string(__FILE__, __LINE__, #got, got, wanted)

/** `call` gives no error. */
#define CHECK_OK(call) check_error(__FILE__, __LINE__, #call, call, NULL)

/** `call` gives an error whose message contains `part`. Frees the error. */
#define CHECK_ERROR(call, part) check_error(__FILE__, __LINE__, #call, call, part)

struct check_case {
    const char *name;
    void (*run)(void);
};

static VEC(struct check_case) check_cases;
static const char *check_current;
static uint64_t check_state;

/** The same sequence in every case and every run, unless $CHECK_SEED changes it. */
static inline uint64_t check_random(void)
{
    check_state = check_state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (check_state ^ check_state >> 32) * 0xd6e8feb86659fd93U;
    return mixed ^ mixed >> 32;
}

static inline uint64_t check_below(uint64_t bound)
{
    return check_random() % bound;
}

PRINTF(3, 4)
_Noreturn static inline void check_fail(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, check_current, xvasprintf(format, args));
    va_end(args);
    _exit(1);
}

static inline void check_equal(const char *file, int line, const char *what, int64_t got,
                               int64_t wanted)
{
    if (got != wanted)
        check_fail(file, line, "%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")",
                   what, got, (uint64_t)got, wanted, (uint64_t)wanted);
}

static inline void check_string(const char *file, int line, const char *what, const char *got,
                                const char *wanted)
{
    if (got && wanted ? strcmp(got, wanted) != 0 : got != wanted)
        check_fail(file, line, "%s is '%s', not '%s'", what, got ? got : "(null)",
                   wanted ? wanted : "(null)");
}

static inline void check_error(const char *file, int line, const char *what, struct error *err,
                               const char *part)
{
    if (err && (!part || !strstr(err->message, part)))
        check_fail(file, line, "%s says '%s', not '%s'", what, err->message, part ? part : "");
    if (!err && part)
        check_fail(file, line, "%s succeeds, and should say '%s'", what, part);
    error_free(err);
}

int main(int argc, char **argv)
{
    const char *seed = getenv("CHECK_SEED");
    size_t ran = 0;
    vec_foreach(each, &check_cases) {
        bool wanted = argc == 1;
        for (int i = 1; i < argc; i++)
            wanted |= strcmp(argv[i], each->name) == 0;
        if (!wanted)
            continue;
        check_current = each->name;
        check_state = seed ? strtoull(seed, NULL, 0) : 1;
        each->run();
        ran++;
    }
    printf("%zu cases passed\n", ran);
    return ran == 0;
}

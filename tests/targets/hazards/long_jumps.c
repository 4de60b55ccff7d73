/* Calls that C code leaves without returning. */
#include "hazard.h"

#include <execinfo.h>
#include <setjmp.h>

static __thread jmp_buf landing;

TRACED long traced_jump_if_odd(long x)
{
    if (x % 2)
        longjmp(landing, 1);
    return mix(x);
}

TRACED long traced_middle(long x)
{
    return CALL(traced_jump_if_odd, x) + 1;
}

TRACED long traced_catcher(long x)
{
    long depth = call_depth;
    if (setjmp(landing)) {
        call_depth = depth;
        call_leaf(1);
        return -1;
    }
    return CALL(traced_middle, x);
}

static void *jump_or_not(void *unused)
{
    for (int i = 0; i < 8; i++) {
        long x = fresh_number() * 2 + i % 2;
        REQUIRE(CALL(traced_catcher, x) == (x % 2 ? -1 : mix(x) + 1));
    }
    return unused;
}

SCENARIO(through_two_frames)
{
    while (next_round())
        run_threads(3, jump_or_not);
}

/* if (!_setjmp(buffer)) traced_jump_if_odd(x); with both paths meeting at the return address. */
long rejoin(long x, jmp_buf buffer);
__asm__(ASM_FUNCTION(rejoin, "push %rdi; mov %rsi, %rdi; call _setjmp@PLT; test %eax, %eax;"
                             "jnz 1f; mov (%rsp), %rdi; call traced_jump_if_odd;"
                             "1: pop %rcx; ret"));

SCENARIO(rejoining_at_the_return_address)
{
    while (next_round()) {
        for (int i = 0; i < 8; i++) {
            long x = fresh_number() * 2 + (i % 3 != 0);
            struct expected_call *call = expect_call("traced_jump_if_odd", x);
            long result = rejoin(x, landing);
            if (x % 2 == 0)
                REQUIRE(expect_return(call, result) == mix(x));
            call_depth = 0;
        }
    }
}

TRACED long traced_recurse_and_jump(long levels)
{
    if (levels == 0)
        longjmp(landing, 1);
    if (levels == 20) {
        long depth = call_depth;
        if (setjmp(landing)) {
            call_depth = depth;
            return 0;
        }
    }
    return CALL(traced_recurse_and_jump, levels - 1) + 1;
}

/* The frames that are left and the frames that return have one return address. */
SCENARIO(into_the_middle_of_a_recursion)
{
    while (next_round())
        REQUIRE(CALL(traced_recurse_and_jump, 40) == 20);
}

static void *builtin_landing[5];

TRACED long traced_builtin_jump(long x)
{
    if (x % 2)
        __builtin_longjmp(builtin_landing, 1);
    return mix(x);
}

TRACED long traced_builtin_catcher(long x)
{
    if (__builtin_setjmp(builtin_landing)) {
        call_depth = 1;
        return -1;
    }
    return CALL(traced_builtin_jump, x);
}

/* No library function takes part, as in Ruby's exceptions. */
SCENARIO(by_the_compiler)
{
    while (next_round()) {
        for (int i = 0; i < 4; i++) {
            long x = fresh_number() * 2 + i % 2;
            REQUIRE(CALL(traced_builtin_catcher, x) == (x % 2 ? -1 : mix(x)));
        }
    }
}

static int inside[2];
static volatile int cleanups;

TRACED long traced_block(long x)
{
    REQUIRE(write(inside[1], "", 1) == 1);
    for (;;)
        pause();
    return x;
}

TRACED long traced_exit_thread(long x)
{
    pthread_exit((void *)x);
}

static void clean_up(void *unused)
{
    (void)unused;
    struct expected_call *call = expect_call("traced_leaf", fresh_number());
    call->depth = ANY; /* musl runs this on top of the abandoned frames, and glibc below them */
    expect_return(call, traced_leaf(call->argument));
    cleanups++;
}

static void *end_inside_a_call(void *cancelled)
{
    pthread_cleanup_push(clean_up, NULL);
    if (cancelled)
        CALL(traced_block, fresh_number());
    else
        CALL(traced_exit_thread, 77);
    pthread_cleanup_pop(false);
    return NULL;
}

SCENARIO(thread_exits_or_is_cancelled)
{
    REQUIRE(pipe(inside) == 0);
    while (next_round()) {
        cleanups = 0;
        REQUIRE(join_thread(start_thread(end_inside_a_call, NULL)) == (void *)77);
        pthread_t thread = start_thread(end_inside_a_call, inside);
        char byte;
        REQUIRE(read(inside[0], &byte, 1) == 1 && pthread_cancel(thread) == 0);
        REQUIRE(join_thread(thread) == PTHREAD_CANCELED && cleanups == 2);
    }
}

static void *callers[3];

TRACED long traced_look_back(long levels)
{
    callers[levels] = __builtin_return_address(0);
    if (levels > 0)
        return CALL(traced_look_back, levels - 1);
    void *frames[8];
    return backtrace(frames, 8) > 4 && memcmp(frames + 1, callers, sizeof callers) == 0;
}

SCENARIO(backtrace_sees_the_real_callers)
{
    while (next_round())
        REQUIRE(CALL(traced_look_back, 2));
}

static void *builtin_buffer[5];

__attribute__((noinline)) static void jump_unseen(void)
{
    __builtin_longjmp(builtin_buffer, 1);
}

TRACED long traced_odd_fails(long x)
{
    if (x % 2)
        jump_unseen();
    return x + 100;
}

TRACED void attempt_unseen(long x)
{
    struct expected_call *volatile call = expect_call("traced_odd_fails", x);
    if (__builtin_setjmp(builtin_buffer))
        call_depth--;
    else
        REQUIRE(expect_return(call, traced_odd_fails(x)) == x + 100);
}

/* No hook sees this jump, and the next call has the same frame and return address. */
SCENARIO(retry_after_a_builtin_longjmp)
{
    while (next_round())
        for (long x = 1; x <= 4; x++)
            attempt_unseen(x);
}

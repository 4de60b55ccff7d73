/* A little of everything, in code that any C compiler, library and linker accepts. */
#include "hazard.h"

#include <setjmp.h>

static jmp_buf landing;

TRACED long traced_recurse(long levels)
{
    return levels ? CALL(traced_recurse, levels - 1) + 1 : 0;
}

TRACED long traced_jump(long x)
{
    longjmp(landing, x);
}

static void on_signal(int number)
{
    REQUIRE(CALL(traced_leaf, number) == mix(number));
}

TRACED long traced_raise(long x)
{
    raise(SIGUSR1);
    return mix(x);
}

static void *call_with_signals_blocked(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    call_leaf(5);
    return unused;
}

SCENARIO(everything)
{
    signal(SIGUSR1, on_signal);
    while (next_round()) {
        REQUIRE(CALL(traced_recurse, 5) == 5);
        for (volatile int i = 0; i < 2; i++) {
            if (!setjmp(landing))
                CALL(traced_jump, fresh_number());
            call_depth = 0;
        }
        CALL(traced_raise, fresh_number());
        run_threads(2, call_with_signals_blocked);
        pid_t child = fork();
        call_leaf(2);
        if (child == 0)
            _exit(0);
        REQUIRE(status_of(child) == 0);
        REQUIRE(getpgid(0) >= 0);
    }
}

/* The request "end" makes it die, or exec its arguments, inside traced calls on two threads. */
#include "hazard.h"

#include <spawn.h>

#include <sys/resource.h>

static int inside[2];
static void (*ending)(void);

TRACED long traced_bystander(long x)
{
    REQUIRE(write(inside[1], "", 1) == 1);
    for (;;)
        pause();
    return x;
}

static void *stand_by(void *unused)
{
    CALL(traced_bystander, fresh_number());
    return unused;
}

TRACED long traced_end(long x)
{
    char byte;
    REQUIRE(read(inside[0], &byte, 1) == 1);
    call_leaf(1);
    print_expected_calls();
    ending();
    return x;
}

TRACED long traced_outer(long x)
{
    return CALL(traced_end, x) + 1;
}

static void *end(void *unused)
{
    CALL(traced_outer, fresh_number());
    return unused;
}

static void serve(void (*how)(void))
{
    ending = how;
    REQUIRE(pipe(inside) == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    while (next_round()) {
        call_leaf(2);
        if (strncmp(request, "end", 3) != 0)
            continue;
        bool by_worker = strstr(request, "worker");
        start_thread(by_worker ? end : stand_by, NULL);
        (by_worker ? stand_by : end)(NULL);
    }
}

#define ENDING(name, statement)  \
    static void end_##name(void) \
    {                            \
        statement;               \
    }                            \
    SCENARIO(name)               \
    {                            \
        serve(end_##name);       \
    }

ENDING(exit, exit(7))
ENDING(raw_exit, syscall(SYS_exit_group, 200))
ENDING(abort, abort())
ENDING(null_pointer, *(volatile int *)arguments[0] = 1)
ENDING(wild_jump, ((void (*)(void))16)())
ENDING(stack_overflow, for (;;) * (volatile char *)__builtin_alloca(2048) = 1)
ENDING(bad_instruction, __builtin_trap())
ENDING(own_breakpoint, __asm__ volatile("int3"))
ENDING(killed, kill(getpid(), SIGKILL))
ENDING(terminated, kill(getpid(), SIGTERM); for (;;) pause())
static int spawn_and_wait(void)
{
    pid_t child;
    REQUIRE(posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
    return status_of(child);
}

ENDING(spawn, exit(spawn_and_wait()))
ENDING(exec, execv(arguments[0], arguments); REQUIRE(false))

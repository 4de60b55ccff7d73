/* Children that borrow the memory until they exec, while another thread keeps calling. */
#include "hazard.h"

#include <spawn.h>

static long (*spawner)(long);
static const char *spawner_name;
static int spawners_done;

static void *spawn_or_call(void *index)
{
    if (index == 0) {
        for (int calls = 0; calls < 300 && __atomic_load_n(&spawners_done, __ATOMIC_SEQ_CST) < 3;
             calls++)
            call_leaf(1);
        return NULL;
    }
    for (int i = 0; i < 3; i++) {
        struct expected_call *call = expect_call(spawner_name, fresh_number());
        REQUIRE(expect_return(call, spawner(call->argument)) == call->argument % 100);
    }
    INCREMENT(spawners_done);
    return NULL;
}

static void spawn_in_rounds(const char *name, long (*function)(long))
{
    spawner = function;
    spawner_name = name;
    while (next_round()) {
        spawners_done = 0;
        run_threads(4, spawn_or_call);
    }
}

/* Each of these has a child end with status x % 100, and returns that. */

TRACED long traced_vfork_exit(long x)
{
    pid_t child = vfork();
    if (child == 0) {
        struct expected_call *call = expect_call("traced_leaf", x);
        call->depth = ANY;
        _exit(expect_return(call, traced_leaf(x)) == mix(x) ? x % 100 : 101);
    }
    return status_of(child);
}

SCENARIO(vfork_child_calls)
{
    spawn_in_rounds("traced_vfork_exit", traced_vfork_exit);
}

static char *exit_command(char *buffer, long x)
{
    sprintf(buffer, "exit %ld", x % 100);
    return buffer;
}

TRACED long traced_exec_shell(long x)
{
    char command[32];
    execl("/bin/sh", "sh", "-c", exit_command(command, x), NULL);
    _exit(127);
}

/* The child's call never returns, and its frame lies on the stack that the parent goes on with. */
TRACED long traced_vfork_exec(long x)
{
    pid_t child = vfork();
    if (child == 0) {
        expect_call("traced_exec_shell", x)->depth = ANY;
        call_depth--;
        traced_exec_shell(x);
    }
    call_leaf(1);
    return status_of(child);
}

SCENARIO(vfork_child_execs_inside_a_call)
{
    spawn_in_rounds("traced_vfork_exec", traced_vfork_exec);
}

TRACED long traced_posix_spawn(long x)
{
    char command[32];
    char *argv[] = {"sh", "-c", exit_command(command, x), NULL};
    pid_t child;
    REQUIRE(posix_spawn(&child, "/no/such/program", NULL, NULL, argv, environ) == ENOENT);
    REQUIRE(posix_spawn(&child, "/bin/sh", NULL, NULL, argv, environ) == 0);
    return status_of(child);
}

SCENARIO(posix_spawn)
{
    spawn_in_rounds("traced_posix_spawn", traced_posix_spawn);
}

TRACED long traced_system(long x)
{
    char command[32];
    return WEXITSTATUS(system(exit_command(command, x)));
}

SCENARIO(system)
{
    spawn_in_rounds("traced_system", traced_system);
}

TRACED long traced_failing_exec(long x)
{
    REQUIRE(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
    call_leaf(1);
    return x % 100;
}

SCENARIO(exec_fails)
{
    spawn_in_rounds("traced_failing_exec", traced_failing_exec);
}

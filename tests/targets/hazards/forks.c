/* New processes with a copy of the memory, and so of every breakpoint. */
#include "hazard.h"

TRACED long traced_fork(long x)
{
    pid_t child = fork();
    REQUIRE(child >= 0 && x);
    return child;
}

TRACED long traced_outer(long x)
{
    return CALL(traced_fork, x) + 1;
}

SCENARIO(both_sides_return)
{
    while (next_round()) {
        pid_t child = CALL(traced_outer, fresh_number()) - 1;
        call_leaf(3);
        if (child == 0)
            _exit(5);
        REQUIRE(status_of(child) == 5);
    }
}

static void descend(int generations)
{
    call_leaf(1);
    if (generations == 0)
        return;
    pid_t child = CALL(traced_fork, fresh_number());
    if (child == 0) {
        descend(generations - 1);
        _exit(0);
    }
    REQUIRE(status_of(child) == 0);
}

SCENARIO(five_generations)
{
    while (next_round())
        descend(5);
}

SCENARIO(daemonised)
{
    while (next_round()) {
        int alive[2];
        REQUIRE(pipe(alive) == 0);
        pid_t child = fork();
        if (child == 0) {
            pid_t parent = getpid();
            REQUIRE(setsid() > 0);
            if (fork() != 0)
                _exit(0);
            while (getppid() == parent)
                sched_yield();
            call_leaf(3);
            _exit(write(alive[1], "", 1) != 1);
        }
        close(alive[1]);
        char byte;
        REQUIRE(status_of(child) == 0 && read(alive[0], &byte, 1) == 1);
        close(alive[0]);
    }
}

static void *fork_or_call(void *index)
{
    for (int i = 0; i < 6; i++) {
        if ((long)index % 2)
            call_leaf(10);
        else
            descend(1);
    }
    return NULL;
}

SCENARIO(from_several_threads)
{
    while (next_round())
        run_threads(4, fork_or_call);
}

/* libc's handlers do not run, and with no exit signal the kernel reports it like a thread. */
SCENARIO(raw_system_calls)
{
    while (next_round()) {
        for (int signalled = 0; signalled < 2; signalled++) {
            pid_t child = signalled ? syscall(SYS_fork) : syscall(SYS_clone, 0, 0, 0, 0, 0);
            call_leaf(3);
            if (child == 0)
                _exit(0);
            REQUIRE(status_of(child) == 0);
        }
    }
}

static int sharer(void *unused)
{
    (void)unused;
    call_leaf(20);
    return 0;
}

SCENARIO(process_that_shares_memory)
{
    enum {
        STACK = 64 << 10
    };
    char *stack = map_pages(STACK, PROT_READ | PROT_WRITE);
    depth_is_unknown = true;
    while (next_round()) {
        pid_t child = clone(sharer, stack + STACK, CLONE_VM | SIGCHLD, NULL);
        call_leaf(20);
        REQUIRE(status_of(child) == 0);
        call_leaf(2);
    }
}

static int entered[2];

TRACED long traced_wait_for_death(long x)
{
    REQUIRE(write(entered[1], "", 1) == 1);
    pause();
    return x;
}

SCENARIO(child_killed_inside_a_call)
{
    REQUIRE(pipe(entered) == 0);
    while (next_round()) {
        pid_t child = fork();
        if (child == 0)
            _exit(CALL(traced_wait_for_death, fresh_number()));
        char byte;
        REQUIRE(read(entered[0], &byte, 1) == 1);
        kill(child, SIGKILL);
        REQUIRE(status_of(child) == -SIGKILL);
    }
}

/* They die before the tracer has seen them, or while it sets them up. */
SCENARIO(children_killed_at_birth)
{
    while (next_round()) {
        for (int i = 0; i < 20; i++) {
            pid_t child = CALL(traced_fork, fresh_number());
            while (child == 0)
                pause();
            kill(child, SIGKILL);
            REQUIRE(status_of(child) == -SIGKILL);
        }
    }
}

TRACED long traced_stop_self(long x)
{
    raise(SIGSTOP);
    return mix(x);
}

SCENARIO(parent_sees_stop_and_continue)
{
    while (next_round()) {
        int go[2], status;
        char byte;
        REQUIRE(pipe(go) == 0);
        pid_t child = fork();
        if (child == 0) {
            CALL(traced_stop_self, fresh_number());
            _exit(read(go[0], &byte, 1) != 1);
        }
        REQUIRE(waitpid(child, &status, WUNTRACED) == child);
        REQUIRE(WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
        kill(child, SIGCONT);
        REQUIRE(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
        REQUIRE(write(go[1], "", 1) == 1 && status_of(child) == 0);
        close(go[0]);
        close(go[1]);
    }
}

/* The tracer must not show as a child, and its injections must not leave one. */
SCENARIO(no_stranger_among_the_children)
{
    while (next_round()) {
        descend(1);
        REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    }
}

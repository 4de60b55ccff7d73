/* Programs with a use of their own for SIGTRAP. */
#include "hazard.h"

#include <ucontext.h>

static volatile long traps, last_code, last_pc;

static void count_trap(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGTRAP);
    last_code = info->si_code;
    last_pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    traps++;
}

static void *trap_handler(void)
{
    struct sigaction action;
    REQUIRE(sigaction(SIGTRAP, NULL, &action) == 0);
    return (void *)action.sa_sigaction;
}

static bool trap_is_blocked(void)
{
    sigset_t set;
    REQUIRE(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, SIGTRAP);
}

static void trap_in_every_way(void)
{
    traps = 0;
    call_leaf(2);
    __asm__ volatile("int3");
    REQUIRE(traps == 1 && last_code == SI_KERNEL);
    __asm__ volatile(".byte 0xcd, 3");
    REQUIRE(traps == 2 && last_code == SI_KERNEL);
    raise(SIGTRAP);
    REQUIRE(traps == 3 && last_code == SI_TKILL);
    kill(getpid(), SIGTRAP);
    REQUIRE(traps == 4 && last_code == SI_USER);
    call_leaf(2);
}

SCENARIO(handled)
{
    handle_signal(SIGTRAP, count_trap, 0);
    while (next_round()) {
        trap_in_every_way();
        REQUIRE(trap_handler() == (void *)count_trap);
    }
}

SCENARIO(handled_for_a_while)
{
    while (next_round()) {
        REQUIRE(trap_handler() == (void *)SIG_DFL);
        handle_signal(SIGTRAP, count_trap, 0);
        trap_in_every_way();
        REQUIRE((void *)signal(SIGTRAP, SIG_DFL) == (void *)count_trap);
        call_leaf(2);
    }
}

SCENARIO(handled_once)
{
    while (next_round()) {
        traps = 0;
        handle_signal(SIGTRAP, count_trap, SA_RESETHAND);
        call_leaf(2);
        __asm__ volatile("int3");
        call_leaf(2);
        REQUIRE(traps == 1 && trap_handler() == (void *)SIG_DFL);
    }
}

static void call_from_trap(int number, siginfo_t *info, void *context)
{
    count_trap(number, info, context);
    call_leaf(1);
    REQUIRE(trap_is_blocked());
}

/* SIGTRAP is blocked in its own handler, where a breakpoint makes the kernel reset the action. */
SCENARIO(handler_makes_calls)
{
    handle_signal(SIGTRAP, call_from_trap, 0);
    while (next_round())
        trap_in_every_way();
}

SCENARIO(ignored)
{
    signal(SIGTRAP, SIG_IGN);
    while (next_round()) {
        call_leaf(2);
        raise(SIGTRAP);
        call_leaf(2);
        REQUIRE(trap_handler() == (void *)SIG_IGN);
    }
}

SCENARIO(blocked)
{
    mask_signal(SIG_BLOCK, SIGTRAP);
    while (next_round()) {
        call_leaf(3);
        REQUIRE(trap_is_blocked());
    }
}

SCENARIO(blocked_with_one_pending)
{
    handle_signal(SIGTRAP, count_trap, 0);
    while (next_round()) {
        traps = 0;
        mask_signal(SIG_BLOCK, SIGTRAP);
        raise(SIGTRAP);
        call_leaf(3);
        REQUIRE(traps == 0);
        mask_signal(SIG_UNBLOCK, SIGTRAP);
        REQUIRE(traps == 1 && last_code == SI_TKILL);
    }
}

SCENARIO(blocked_and_waited_for)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTRAP);
    mask_signal(SIG_BLOCK, SIGTRAP);
    while (next_round()) {
        kill(getpid(), SIGTRAP);
        call_leaf(2);
        REQUIRE(sigwaitinfo(&set, NULL) == SIGTRAP);
    }
}

SCENARIO(blocked_by_system_call)
{
    handle_signal(SIGTRAP, count_trap, 0);
    while (next_round()) {
        unsigned long all = ~0UL, before;
        REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all) == 0);
        call_leaf(3);
        REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all) == 0);
        trap_in_every_way();
    }
}

static void *inherit_the_block(void *unused)
{
    call_leaf(2);
    REQUIRE(trap_is_blocked());
    return unused;
}

SCENARIO(block_and_handler_are_inherited)
{
    handle_signal(SIGTRAP, count_trap, 0);
    mask_signal(SIG_BLOCK, SIGTRAP);
    while (next_round()) {
        run_threads(2, inherit_the_block);
        pid_t child = fork();
        if (child == 0) {
            inherit_the_block(NULL);
            mask_signal(SIG_UNBLOCK, SIGTRAP);
            trap_in_every_way();
            _exit(0);
        }
        REQUIRE(status_of(child) == 0);
    }
}

SCENARIO(ignoring_survives_exec)
{
    signal(SIGTRAP, SIG_IGN);
    while (next_round()) {
        pid_t child = fork();
        call_leaf(1);
        if (child == 0)
            _exit(execl("/bin/sh", "sh", "-c", "kill -TRAP $$; exit 9", NULL));
        REQUIRE(status_of(child) == 9);
    }
}

SCENARIO(unhandled_is_fatal)
{
    while (next_round()) {
        for (int raised = 0; raised < 2; raised++) {
            pid_t child = fork();
            if (child == 0) {
                call_leaf(1);
                if (raised)
                    raise(SIGTRAP);
                else
                    __asm__ volatile("int3");
                _exit(0);
            }
            REQUIRE(status_of(child) == -SIGTRAP);
        }
    }
}

long traced_trap_first(long x), trap_after_call(long x);
extern const char after_trap[];
__asm__(ASM_FUNCTION(traced_trap_first, "int3; lea 1(%rdi), %rax; nopl 1(%rax); ret"));
__asm__(ASM_FUNCTION(trap_after_call,
                     "push %rax; call traced_leaf; int3; after_trap: pop %rcx; ret"));

SCENARIO(int3_where_a_breakpoint_goes)
{
    handle_signal(SIGTRAP, count_trap, 0);
    while (next_round()) {
        traps = 0;
        long x = fresh_number();
        REQUIRE(CALL(traced_trap_first, x) == x + 1);
        REQUIRE(traps == 1 && last_pc == (long)traced_trap_first + 1);
        struct expected_call *call = expect_call("traced_leaf", x);
        REQUIRE(expect_return(call, trap_after_call(x)) == mix(x));
        REQUIRE(traps == 2 && last_pc == (long)after_trap);
    }
}

static void *trap_or_call(void *index)
{
    for (int i = 0; i < 40; i++) {
        if ((long)index % 2)
            call_leaf(1);
        else
            __asm__ volatile("int3");
    }
    return NULL;
}

static void count_atomically(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGTRAP && info->si_code == SI_KERNEL && context);
    INCREMENT(traps);
}

SCENARIO(traps_race_with_breakpoints)
{
    handle_signal(SIGTRAP, count_atomically, 0);
    while (next_round()) {
        traps = 0;
        run_threads(4, trap_or_call);
        REQUIRE(traps == 80);
    }
}

/* It spins on the instruction after its first, which is one byte long, until a handler ends that.
 */
long traced_spin(long x);
__asm__(ASM_FUNCTION(traced_spin, "push %rbx; spin: jmp spin; pop %rbx; mov %rdi, %rax; ret"));
extern const char spin[];
static int receipts[2];

static void end_spin(int number, siginfo_t *info, void *context)
{
    count_trap(number, info, context);
    if (last_pc == (long)spin)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
    else
        REQUIRE(write(receipts[1], "", 1) == 1);
}

SCENARIO(sent_just_after_a_short_instruction)
{
    handle_signal(SIGTRAP, end_spin, SA_RESTART | SA_NODEFER);
    while (next_round()) {
        REQUIRE(pipe(receipts) == 0);
        pid_t sender = fork();
        while (sender == 0 && kill(getppid(), SIGTRAP) == 0 &&
               read(receipts[0], &(char){0}, 1) == 1)
            usleep(2000);
        long x = fresh_number();
        REQUIRE(CALL(traced_spin, x) == x);
        kill(sender, SIGKILL);
        REQUIRE(status_of(sender) == -SIGKILL);
        close(receipts[0]);
        close(receipts[1]);
    }
}

static void note_place(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGUSR1 && info);
    REQUIRE(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] == (long)count_trap);
}

/* The second handler's frame must hold an address of the program's, which outlives a detach. */
SCENARIO(second_signal_at_the_same_moment)
{
    sigset_t both, before;
    sigemptyset(&both);
    sigaddset(&both, SIGTRAP);
    sigaddset(&both, SIGUSR1);
    handle_signal(SIGTRAP, count_trap, 0);
    handle_signal(SIGUSR1, note_place, 0);
    while (next_round()) {
        call_leaf(1);
        sigprocmask(SIG_BLOCK, &both, &before);
        raise(SIGUSR1);
        raise(SIGTRAP);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
}

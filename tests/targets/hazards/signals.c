/* Signals that land on breakpoints, in displaced instructions, and in each other's handlers. */
#include "hazard.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <time.h>
#include <ucontext.h>

enum {
    ALTERNATE_STACK = 128 << 10,
    TICKS = 150
};

static timer_t timer;
static volatile long ticks;

/* One shot at a time, so that every signal can be counted and a slow tracer is not buried. */
static void arm_timer(void)
{
    struct itimerspec soon = {.it_value.tv_nsec = 5000 + mix(ticks) % 97 * 1000};
    REQUIRE(timer_settime(timer, 0, &soon, NULL) == 0);
}

static void tick(int number, siginfo_t *info, void *context)
{
    (void)context;
    REQUIRE(number == SIGALRM && info->si_code == SI_TIMER);
    call_leaf(1);
    if (++ticks < TICKS)
        arm_timer();
}

static void call_under_timer(signal_handler *handler, int flags)
{
    depth_is_unknown = true;
    REQUIRE(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    handle_signal(SIGALRM, handler, flags);
    while (next_round()) {
        ticks = 0;
        arm_timer();
        for (int calls = 0; ticks < TICKS; calls++)
            call_leaf(calls < 3000);
        REQUIRE(ticks == TICKS);
    }
}

static void use_alternate_stack(char *memory)
{
    stack_t stack = {.ss_sp = memory, .ss_size = ALTERNATE_STACK};
    REQUIRE(sigaltstack(&stack, NULL) == 0);
}

SCENARIO(timer)
{
    call_under_timer(tick, 0);
}

SCENARIO(timer_that_nests)
{
    call_under_timer(tick, SA_NODEFER);
}

SCENARIO(timer_on_a_lower_stack)
{
    use_alternate_stack(map_pages(ALTERNATE_STACK, PROT_READ | PROT_WRITE));
    call_under_timer(tick, SA_ONSTACK);
}

/* The handler's frames are above the interrupted ones, which therefore look abandoned. */
SCENARIO(timer_on_a_higher_stack)
{
    char memory[ALTERNATE_STACK];
    use_alternate_stack(memory);
    call_under_timer(tick, SA_ONSTACK);
}

static void sample(int number, siginfo_t *info, void *context)
{
    Dl_info where;
    REQUIRE(dladdr((void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], &where));
    tick(number, info, context);
}

/* A profiler or a garbage collector must know the code that it interrupts. */
SCENARIO(handler_looks_at_the_interrupted_address)
{
    call_under_timer(sample, 0);
}

enum {
    QUEUED = 200
};
static volatile long received;

static void receive(int number, siginfo_t *info, void *context)
{
    (void)context;
    REQUIRE(number == SIGRTMIN && info->si_code == SI_QUEUE && info->si_pid == getpid());
    REQUIRE(info->si_value.sival_int == received);
    call_leaf(1);
    received++;
}

static void *send_queued(void *unused)
{
    mask_signal(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < QUEUED; i++) {
        REQUIRE(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
        call_leaf(1);
    }
    return unused;
}

SCENARIO(queued_signals_keep_order_and_data)
{
    depth_is_unknown = true;
    handle_signal(SIGRTMIN, receive, 0);
    while (next_round()) {
        received = 0;
        pthread_t sender = start_thread(send_queued, NULL);
        call_leaf(QUEUED);
        join_thread(sender);
        REQUIRE(received == QUEUED);
    }
}

TRACED long traced_raise(long x)
{
    raise(SIGUSR1);
    return mix(x);
}

TRACED long traced_handler(long number)
{
    call_leaf(1);
    return number;
}

/* It returns into libc's signal trampoline. */
SCENARIO(handler_is_traced)
{
    signal(SIGUSR1, (void (*)(int))(void (*)(void))traced_handler);
    while (next_round()) {
        struct expected_call *outer = expect_call("traced_raise", fresh_number());
        struct expected_call *inner = expect_call("traced_handler", SIGUSR1);
        long result = traced_raise(outer->argument);
        expect_return(inner, SIGUSR1);
        REQUIRE(expect_return(outer, result) == mix(outer->argument));
    }
}

static void call_with_all_blocked(int number)
{
    sigset_t before, after;
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    call_leaf(2);
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    REQUIRE(sigismember(&before, number));
    REQUIRE(sigismember(&before, SIGTRAP) == sigismember(&after, SIGTRAP));
}

SCENARIO(handler_blocks_every_signal)
{
    struct sigaction action = {.sa_handler = call_with_all_blocked};
    sigfillset(&action.sa_mask);
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0);
    while (next_round()) {
        CALL(traced_raise, fresh_number());
        call_leaf(1);
    }
}

static sigjmp_buf recovery;

static void recover(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == info->si_signo && context);
    call_leaf(1);
    siglongjmp(recovery, 1);
}

static void leave_by_handler(int number, const char *name, long (*function)(long))
{
    char memory[ALTERNATE_STACK];
    use_alternate_stack(memory);
    handle_signal(number, recover, SA_ONSTACK);
    while (next_round()) {
        for (volatile int i = 0; i < 3; i++) {
            if (!sigsetjmp(recovery, true))
                function(expect_call(name, fresh_number())->argument);
            call_depth = 0;
            call_leaf(1);
        }
    }
}

SCENARIO(handler_jumps_out)
{
    leave_by_handler(SIGUSR1, "traced_raise", traced_raise);
}

TRACED long traced_overflow(long x)
{
    for (;;)
        *(volatile char *)__builtin_alloca(2048) = x;
}

SCENARIO(stack_overflow_is_caught)
{
    leave_by_handler(SIGSEGV, "traced_overflow", traced_overflow);
}

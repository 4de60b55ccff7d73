/*
 * A target that checks its own results and prints the trace that it expects (harness/examining.py).
 * Its first argument picks a scenario:
 *
 *     SCENARIO(two_calls)
 *     {
 *         while (next_round())
 *             call_leaf(2);
 *     }
 *
 * The functions to trace are those named traced_*. Each takes a long and returns one.
 */
#pragma once

#include "target.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define ANY LONG_MIN /* a thread, result or depth that the target cannot foretell */
#define INCREMENT(variable) __atomic_fetch_add(&(variable), 1, __ATOMIC_SEQ_CST)

struct expected_call {
    const char *function;
    long pid, tid, argument, result, depth;
    bool returned;
};

/* Shared with forked children, and written with no lock, so that signal handlers can use it. */
static struct ledger {
    long numbers_given, len;
    struct expected_call calls[1 << 18];
} * ledger;

/* The number of traced calls open on this thread. After an unwinding the scenario resets it. */
static __thread long call_depth;
static bool depth_is_unknown;

/** The program's arguments after the scenario's name. */
static char **arguments;

/** An argument that no other call has. */
static inline long fresh_number(void)
{
    return 1000 + INCREMENT(ledger->numbers_given);
}

/** Expects a call that is left by unwinding, unless expect_return follows. */
static inline struct expected_call *expect_call(const char *function, long argument)
{
    long index = INCREMENT(ledger->len);
    REQUIRE(index < (long)COUNT_OF(ledger->calls));
    struct expected_call *call = &ledger->calls[index];
    call->function = function;
    call->pid = getpid();
    call->tid = syscall(SYS_gettid);
    call->argument = argument;
    call->depth = depth_is_unknown ? ANY : call_depth;
    call->returned = false;
    call_depth++;
    return call;
}

static inline long expect_return(struct expected_call *call, long result)
{
    call_depth--;
    if (call->pid == getpid()) { /* not a child that inherited the call */
        call->result = result;
        call->returned = true;
    }
    return result;
}

/** Calls a traced function, and expects to see that. */
#define CALL(function, value)                                          \
    ({                                                                 \
        struct expected_call *call_ = expect_call(#function, (value)); \
        expect_return(call_, function(call_->argument));               \
    })

static inline void print_expected_calls(void)
{
    for (long i = 0; i < ledger->len; i++) {
        const struct expected_call *call = &ledger->calls[i];
        print_line("call %ld %s %ld %s %ld %ld", call->tid, call->function, call->argument,
                   call->returned ? "return" : "unwind", call->returned ? call->result : ANY,
                   call->depth);
    }
    ledger->len = 0;
}

/** Prints what the last round should have left in the trace, and waits for the next. */
static inline bool next_round(void)
{
    print_expected_calls();
    return next_request();
}

static inline long mix(long x)
{
    return (x * 31 + 7) ^ (x >> 3);
}

#ifdef __cplusplus
extern "C" long traced_leaf(long x);
#endif

TRACED long traced_leaf(long x)
{
    return mix(x);
}

static inline void call_leaf(int times)
{
    while (times-- > 0) {
        long x = fresh_number();
        REQUIRE(CALL(traced_leaf, x) == mix(x));
    }
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    REQUIRE(pthread_join(thread, &result) == 0);
    return result;
}

/** Runs `body` on that many threads at once, and waits for them. */
static inline void run_threads(int count, void *(*body)(void *))
{
    pthread_t threads[128];
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(body, (void *)i);
    for (int i = 0; i < count; i++)
        join_thread(threads[i]);
}

/** Reaps a child and returns its exit status, or -N for signal N. */
static inline int status_of(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, __WALL) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

typedef void signal_handler(int number, siginfo_t *info, void *context);

static inline void handle_signal(int number, signal_handler *handler, int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static inline void mask_signal(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    REQUIRE(pthread_sigmask(how, &set, NULL) == 0);
}

static inline char *map_pages(size_t size, int protection)
{
    void *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    return (char *)pages;
}

/** Assembly text for a function with a symbol and a size, and with no unwind information. */
#define ASM_FUNCTION(name, body)                                                               \
    ".pushsection .text\n.p2align 4\n.globl " #name "\n.type " #name ", @function\n" #name ":" \
    "\n" body "\n.size " #name ", . - " #name "\n.popsection\n"

/* glibc alone passes arguments to constructors, so they only make a list. */
static struct scenario {
    const char *name;
    void (*run)(void);
} scenarios[64];
static size_t scenario_count;

#define SCENARIO(title)                                         \
    static void scenario_##title(void);                         \
    __attribute__((constructor)) static void list_##title(void) \
    {                                                           \
        scenarios[scenario_count].name = #title;                \
        scenarios[scenario_count++].run = scenario_##title;     \
    }                                                           \
    static void scenario_##title(void)

int main(int argc, char **argv)
{
    ledger = (struct ledger *)mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(ledger != MAP_FAILED && argc >= 2);
    arguments = argv + 2;
    for (size_t i = 0; i < scenario_count; i++) {
        if (strcmp(scenarios[i].name, argv[1]) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    target_fail(__FILE__, __LINE__, "the scenario exists");
}

/* One fiber, which threads take turns to run, and which a signal handler can put to sleep. */
#include "target.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

static ucontext_t fiber, resumer;

static void yield(void)
{
    REQUIRE(swapcontext(&fiber, &resumer) == 0);
}

static void resume(void)
{
    REQUIRE(swapcontext(&resumer, &fiber) == 0);
}

static void start(void (*body)(void))
{
    static char stack[64 << 10] __attribute__((aligned(16)));
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &resumer;
    makecontext(&fiber, body, 0);
}

static jmp_buf outside;
static bool abandons;

TRACED long deliver(long *into, long number)
{
    yield();
    if (abandons)
        _longjmp(outside, 1);
    *into = number;
    return 0;
}

/* Every call has the same frame, and a pointer of its own. */
static void deliver_for_ever(void)
{
    static long places[256], count;
    for (;; yield(), count++)
        if (!_setjmp(outside))
            deliver(&places[count], count);
}

static sem_t turn_begins, turn_ends;

static void *take_turns(void *unused)
{
    for (; sem_wait(&turn_begins) == 0; sem_post(&turn_ends))
        resume();
    return unused;
}

/* A letter for each step: m for the main thread, w for the worker. A capital abandons the call. */
static void migrate(const char *steps)
{
    pthread_t worker;
    REQUIRE(pthread_create(&worker, NULL, take_turns, NULL) == 0);
    start(deliver_for_ever);
    for (; *steps; steps++) {
        abandons = *steps < 'a';
        if (strchr("mM", *steps))
            resume();
        else
            REQUIRE(sem_post(&turn_begins) == 0 && sem_wait(&turn_ends) == 0);
    }
}

/* Most of its time goes to instructions that a stub takes over. */
long dawdle(long);
__asm__(".text; .globl dawdle; .type dawdle, @function; dawdle: push %rbx; pause; pause; pop %rbx;"
        "mov %rdi, %rax; add $1, %rax; add $1, %rax; ret; .size dawdle, . - dawdle");
extern const char __executable_start[], etext[];
static volatile bool has_ticked, was_preempted;
static timer_t timer;

static void preempt(int number, siginfo_t *info, void *context)
{
    const char *pc = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    REQUIRE(number == info->si_signo);
    was_preempted = pc < __executable_start || pc >= etext;
    if (was_preempted)
        yield();
    has_ticked = true;
}

/* A real-time signal is never put off, so sooner or later one finds the fiber in a stub. */
static void dawdle_until_preempted(void)
{
    for (long i = 0; !was_preempted;) {
        has_ticked = false;
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 200000}}, NULL);
        for (; !has_ticked; i++)
            REQUIRE(dawdle(i) == i + 2);
    }
}

static void be_preempted(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + 1};
    sigaction(SIGRTMIN + 1, &(struct sigaction){.sa_sigaction = preempt, .sa_flags = SA_SIGINFO},
              0);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    start(dawdle_until_preempted);
    resume();
}

/* The child takes over the requests. */
static void hand_over(void)
{
    int status;
    if (fork() != 0)
        _exit(wait(&status) < 0 || status);
}

int main(void)
{
    REQUIRE(sem_init(&turn_begins, 0, 0) == 0 && sem_init(&turn_ends, 0, 0) == 0);
    while (next_request()) {
        if (strcmp(request, "preempt") == 0)
            be_preempted();
        else if (strcmp(request, "fork") == 0)
            hand_over();
        else if (strcmp(request, "resume") == 0)
            resume();
        else
            migrate(request);
    }
    return 0;
}

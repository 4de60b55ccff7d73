/*
 * Usage: busy KIND LANES [PACE]. Each lane calls traced_step(lane << 48 | n) for n = 0, 1, 2...
 * without rest, and checks the results. A request is answered, with every lane's n, once all have
 * moved on. Together the lanes make at most one call in PACE microseconds.
 */
#include "hazard.h"

#include <setjmp.h>
#include <sys/time.h>

enum {
    MOST_LANES = 128
};

static long pace;           /* the least microseconds for a call, on average */
static volatile long *next; /* of each lane; shared with forked children */

TRACED long traced_step(long x)
{
    return mix(x);
}

static void step(long lane)
{
    long x = lane << 48 | next[lane];
    REQUIRE(traced_step(x) == mix(x));
    next[lane]++;
}

static void (*lane_round)(long lane);

static long microseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* With no stops to slow it, a lane would fill a trace faster than a test can read one. */
static void keep_pace(long lane)
{
    static __thread long paced_at, paced_calls;
    long calls = next[lane] - paced_calls;
    if (calls < 100)
        return;
    for (long early; (early = paced_at + calls * pace - microseconds_now()) > 0;)
        usleep(early);
    paced_at = microseconds_now();
    paced_calls += calls;
}

static void *run_lane(void *lane)
{
    for (;;) {
        lane_round((long)lane);
        keep_pace((long)lane);
    }
    return NULL;
}

static void serve(void *(*body)(void *))
{
    long lanes = atol(arguments[0]);
    pace = arguments[1] ? atol(arguments[1]) * lanes : 0;
    next = mmap(NULL, MOST_LANES * sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                -1, 0);
    for (long lane = 0; lane < lanes; lane++)
        pthread_detach(start_thread(body, (void *)lane));
    mask_signal(SIG_BLOCK, SIGALRM);
    for (long lane = 0; lane < lanes; lane++) /* a thread that has yet to start has another mask */
        while (!next[lane])
            usleep(200);
    while (next_request()) {
        long goals[MOST_LANES];
        for (long lane = 0; lane < lanes; lane++)
            goals[lane] = next[lane] + 3 + request_number();
        for (long lane = 0; lane < lanes; lane++)
            while (next[lane] < goals[lane])
                usleep(200);
        for (long lane = 0; lane < lanes; lane++)
            print_line("%ld", next[lane]);
    }
}

/* Yielding now and then spares the tracer and the test a wait of whole time slices. */
static void steps(long lane)
{
    for (int i = 0; i < 500; i++)
        step(lane);
    sched_yield();
}

static void serve_rounds(void (*round)(long))
{
    lane_round = round;
    serve(run_lane);
}

SCENARIO(plain)
{
    serve_rounds(steps);
}

static void block_all(sigset_t *before)
{
    sigset_t all;
    sigfillset(&all);
    REQUIRE(pthread_sigmask(SIG_BLOCK, &all, before) == 0);
}

SCENARIO(blocking)
{
    block_all(NULL);
    serve_rounds(steps);
}

static void step_blocked_and_not(long lane)
{
    sigset_t before;
    block_all(&before);
    step(lane);
    REQUIRE(!sigismember(&before, SIGTRAP) && pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
    step(lane);
    sched_yield();
}

SCENARIO(blocking_at_times)
{
    serve_rounds(step_blocked_and_not);
}

static __thread volatile long own_traps;

static void count_trap(int number, siginfo_t *info, void *context)
{
    REQUIRE(number == SIGTRAP && info->si_code == SI_KERNEL && context);
    own_traps++;
}

static void step_and_trap(long lane)
{
    own_traps = 0;
    step(lane);
    __asm__ volatile("int3");
    step(lane);
    REQUIRE(own_traps == 1);
    sched_yield();
}

SCENARIO(trapping)
{
    handle_signal(SIGTRAP, count_trap, 0);
    serve_rounds(step_and_trap);
}

SCENARIO(ignoring)
{
    signal(SIGTRAP, SIG_IGN);
    serve_rounds(steps);
}

static void tick(int number)
{
    REQUIRE(traced_leaf(number) == mix(number));
}

SCENARIO(ticking)
{
    struct sigaction action = {.sa_handler = tick, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
    serve_rounds(steps);
}

static void *step_and_hand_on(void *lane)
{
    step((long)lane);
    pthread_detach(start_thread(step_and_hand_on, lane));
    return NULL;
}

/* Each call is made by a new thread, which the last one starts before it ends. */
SCENARIO(relay)
{
    serve(step_and_hand_on);
}

static void step_in_a_child(long lane)
{
    step(lane);
    pid_t child = next[lane] % 4 == 1 ? vfork() : fork();
    if (child == 0) {
        step(lane);
        _exit(0);
    }
    REQUIRE(status_of(child) == 0);
}

SCENARIO(forking)
{
    serve_rounds(step_in_a_child);
}

static __thread jmp_buf landing;

TRACED long traced_leap(long lane)
{
    step(lane);
    longjmp(landing, 1);
}

static void step_and_leap(long lane)
{
    if (!setjmp(landing))
        traced_leap(lane);
    sched_yield();
}

SCENARIO(leaping)
{
    serve_rounds(step_and_leap);
}

TRACED long traced_nap(long lane)
{
    step(lane);
    return usleep(100);
}

static void step_and_nap(long lane)
{
    REQUIRE(traced_nap(lane) == 0);
}

SCENARIO(napping)
{
    serve_rounds(step_and_nap);
}

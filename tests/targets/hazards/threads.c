/* Threads that race, come and go, and share code. */
#include "hazard.h"

static pthread_barrier_t barrier;

static void *race(void *unused)
{
    pthread_barrier_wait(&barrier);
    call_leaf(60);
    return unused;
}

SCENARIO(eight_at_once)
{
    pthread_barrier_init(&barrier, NULL, 8);
    while (next_round())
        run_threads(8, race);
}

static void *call_once(void *unused)
{
    call_leaf(1);
    return unused;
}

static void *start_others(void *unused)
{
    for (int i = 0; i < 10; i++)
        run_threads(3, call_once);
    return unused;
}

SCENARIO(short_lived)
{
    while (next_round())
        run_threads(3, start_others);
}

static void *outlive(void *main_thread)
{
    join_thread(*(pthread_t *)main_thread);
    while (next_round()) {
        call_leaf(5);
        run_threads(2, call_once);
    }
    exit(0);
}

SCENARIO(main_has_exited)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(outlive, &main_thread);
    pthread_exit(NULL);
}

TRACED long traced_meeting(long x)
{
    pthread_barrier_wait(&barrier);
    return mix(x);
}

static void *meet(void *unused)
{
    for (int i = 0; i < 2; i++)
        CALL(traced_meeting, fresh_number());
    return unused;
}

/* No thread can return until all have entered, so a tracer that holds one back hangs them. */
SCENARIO(hundred_in_one_call)
{
    pthread_barrier_init(&barrier, NULL, 100);
    while (next_round())
        run_threads(100, meet);
}

TRACED long plain_leaf(long x)
{
    return -x;
}

TRACED long dispatch(long (*function)(long), long x)
{
    return function(x) + 1;
}

static void *share_call_site(void *index)
{
    for (int i = 0; i < 300; i++) {
        long x = fresh_number();
        if (i % 16 == (long)index) {
            struct expected_call *call = expect_call("traced_leaf", x);
            REQUIRE(expect_return(call, dispatch(traced_leaf, x) - 1) == mix(x));
        } else {
            REQUIRE(dispatch(plain_leaf, x) == 1 - x);
        }
    }
    return NULL;
}

SCENARIO(return_site_shared_with_another_callee)
{
    while (next_round())
        run_threads(4, share_call_site);
}

static void call_from_destructor(void *unused)
{
    (void)unused;
    call_leaf(1);
}

static pthread_key_t key;

static void *leave_a_key(void *unused)
{
    pthread_setspecific(key, &barrier);
    return unused;
}

SCENARIO(call_while_exiting)
{
    REQUIRE(pthread_key_create(&key, call_from_destructor) == 0);
    while (next_round())
        run_threads(2, leave_a_key);
}

TRACED long traced_start_routine(long x)
{
    return mix(x);
}

SCENARIO(start_routine)
{
    while (next_round()) {
        struct expected_call *call = expect_call("traced_start_routine", fresh_number());
        call->tid = ANY;
        void *(*routine)(void *) = (void *(*)(void *))(void (*)(void))traced_start_routine;
        expect_return(call, (long)join_thread(start_thread(routine, (void *)call->argument)));
        REQUIRE(call->result == mix(call->argument));
    }
}

static volatile bool raw_thread_is_done;

static int raw_thread(void *unused)
{
    (void)unused;
    call_leaf(5);
    raw_thread_is_done = true;
    return 0;
}

/* It has the thread pointer of its creator, as in runtimes that do without pthreads. */
SCENARIO(raw_clone)
{
    enum {
        STACK = 64 << 10
    };
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
    depth_is_unknown = true;
    while (next_round()) {
        raw_thread_is_done = false;
        char *stack = map_pages(STACK, PROT_READ | PROT_WRITE);
        REQUIRE(clone(raw_thread, stack + STACK, flags, NULL) > 0);
        call_leaf(5);
        while (!raw_thread_is_done)
            sched_yield();
    }
}

static void *change_ids(void *index)
{
    for (int i = 0; i < 10; i++) {
        REQUIRE(index || setgid(getgid()) == 0);
        call_leaf(3);
    }
    return NULL;
}

/* libc carries out setgid by signalling every thread and waiting for all. */
SCENARIO(broadcast_by_libc)
{
    while (next_round())
        run_threads(4, change_ids);
}

/* Calls that stay open on one stack while the thread runs on another. */
#include "hazard.h"

#include <setjmp.h>
#include <ucontext.h>

enum {
    COROUTINES = 6,
    STEPS = 4,
    STACK = 64 << 10
};

static struct coroutine {
    ucontext_t context, *resumer;
    void *saved_sp, *resumer_sp;
    jmp_buf place, *resumer_place;
    bool started;
    char stack[STACK] __attribute__((aligned(16)));
} coroutines[COROUTINES];

static void (*yield)(struct coroutine *);
static void (*resume)(struct coroutine *);
static struct coroutine *starting;

TRACED long traced_yield(long x)
{
    yield(&coroutines[x % COROUTINES]);
    return mix(x);
}

TRACED long traced_step(long x)
{
    return CALL(traced_yield, x) + 1;
}

static void coroutine_main(void)
{
    struct coroutine *self = starting;
    for (int step = 0; step < STEPS; step++) {
        long x = fresh_number() * COROUTINES + (self - coroutines);
        REQUIRE(CALL(traced_step, x) == mix(x) + 1);
    }
    yield(self);
    abort();
}

static void yield_context(struct coroutine *self)
{
    REQUIRE(swapcontext(&self->context, self->resumer) == 0);
}

static void resume_context(struct coroutine *coroutine)
{
    ucontext_t here;
    if (!coroutine->started) {
        getcontext(&coroutine->context);
        coroutine->context.uc_stack = (stack_t){.ss_sp = coroutine->stack, .ss_size = STACK};
        makecontext(&coroutine->context, coroutine_main, 0);
    }
    coroutine->resumer = &here;
    REQUIRE(swapcontext(&here, &coroutine->context) == 0);
}

TRACED long traced_resume(long x)
{
    starting = &coroutines[x % COROUTINES];
    resume(starting);
    coroutines[x % COROUTINES].started = true;
    return mix(x);
}

/* Resumes every coroutine once, in an order that is neither that of their stacks nor the last. */
static void *resume_all(void *turn)
{
    for (long i = 0; i < COROUTINES; i++)
        CALL(traced_resume, fresh_number() * COROUTINES + (i * 5 + (long)turn) % COROUTINES);
    return NULL;
}

static void schedule(bool on_new_threads)
{
    depth_is_unknown = true;
    while (next_round()) {
        for (int i = 0; i < COROUTINES; i++)
            coroutines[i].started = false;
        for (long turn = 0; turn <= STEPS; turn++) {
            if (on_new_threads)
                join_thread(start_thread(resume_all, (void *)turn));
            else
                resume_all((void *)turn);
        }
    }
}

SCENARIO(swapcontext)
{
    yield = yield_context;
    resume = resume_context;
    schedule(false);
}

/* Each call is entered on a thread that has ended by the time that it returns. */
SCENARIO(outliving_their_threads)
{
    yield = yield_context;
    resume = resume_context;
    schedule(true);
}

static pthread_barrier_t turn_is_over;

static void *take_turns(void *index)
{
    for (long turn = 0; turn <= STEPS; turn++) {
        if (turn % 2 == (long)index)
            resume_all((void *)turn);
        pthread_barrier_wait(&turn_is_over);
    }
    return NULL;
}

SCENARIO(moving_between_threads)
{
    yield = yield_context;
    resume = resume_context;
    depth_is_unknown = true;
    pthread_barrier_init(&turn_is_over, NULL, 2);
    while (next_round()) {
        for (int i = 0; i < COROUTINES; i++)
            coroutines[i].started = false;
        run_threads(2, take_turns);
    }
}

void switch_stack(void **save, void *to);
__asm__(ASM_FUNCTION(switch_stack, "push %rbx; push %rbp; push %r12; push %r13; push %r14;"
                                   "push %r15; mov %rsp, (%rdi); mov %rsi, %rsp; pop %r15;"
                                   "pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret"));

static void yield_by_hand(struct coroutine *self)
{
    switch_stack(&self->saved_sp, self->resumer_sp);
}

static void resume_by_hand(struct coroutine *coroutine)
{
    if (!coroutine->started) {
        void **top = (void **)(coroutine->stack + STACK);
        top[-2] = coroutine_main;
        coroutine->saved_sp = top - 8;
    }
    switch_stack(&coroutine->resumer_sp, coroutine->saved_sp);
}

SCENARIO(switched_by_hand)
{
    yield = yield_by_hand;
    resume = resume_by_hand;
    schedule(false);
}

static void yield_by_jump(struct coroutine *self)
{
    if (!_setjmp(self->place))
        _longjmp(*self->resumer_place, 1);
}

static void resume_by_jump(struct coroutine *coroutine)
{
    jmp_buf here;
    coroutine->resumer_place = &here;
    if (_setjmp(here))
        return;
    if (coroutine->started)
        _longjmp(coroutine->place, 1);
    resume_by_hand(coroutine);
}

/* As in QEMU: here a longjmp abandons no frame. */
SCENARIO(switched_by_longjmp)
{
    yield = yield_by_jump;
    resume = resume_by_jump;
    schedule(false);
}

static void call_and_end(void)
{
    call_leaf(1);
}

/* An allocator hands out the same memory again, with other bounds. */
SCENARIO(stacks_that_overlap_earlier_ones)
{
    char *memory = map_pages(4 * STACK, PROT_READ | PROT_WRITE);
    while (next_round()) {
        for (int i = 0; i < 6; i++) {
            ucontext_t here, there;
            getcontext(&there);
            there.uc_stack = (stack_t){.ss_sp = memory + i * STACK / 2, .ss_size = STACK};
            there.uc_link = &here;
            makecontext(&there, call_and_end, 0);
            REQUIRE(swapcontext(&here, &there) == 0);
        }
    }
}

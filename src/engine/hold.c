#include "engine/hold.h"

#include "base/clock.h"
#include "engine/family.h"
#include "engine/sleepers.h"
#include "engine/stops.h"
#include "engine/trap/masks.h"
#include "tracee/tracee.h"

#include <errno.h>
#include <sys/syscall.h>

#define PATIENCE (10 * SECOND)
#define BORROWING_PATIENCE SECOND

/* How long a thread may take to stop before we ask whether it is dead. */
#define SUSPICION (5 * MILLISECOND)

static bool can_be_spared(struct thread *thread)
{
    struct status status;
    bool must_lose_ring = thread->lane && thread_space(thread)->chore == CHORE_LEAVE;
    return sleeper_is_light(thread) && !must_lose_ring && procfs_status(thread->tid, &status) &&
           !(status.blocked & SIGNAL_BIT(SIGTRAP)) && !masks_believes(thread, status.blocked);
}

/* Returns a thread that is not there yet, or 0. */
static pid_t serve_round(struct space *space, const struct process *parents, bool suspicious,
                         bool *served)
{
    pid_t awaited = 0;
    for (size_t i = 0; i < space->threads.len; i++) {
        struct thread *thread = space->threads.items[i];
        /* An exec kills the held threads, and waits until we have let them go. */
        if ((thread->spared || thread->held) && !suspicious)
            continue;
        /* In this order, so that a thread which dies in between is still reaped. */
        bool is_dead = suspicious && !procfs_is_alive(thread->tid);
        struct stop stop = stop_peek(thread->tid);
        if (thread->held && (stop.kind == STOP_QUIET || stop.kind == STOP_GROUP))
            continue;
        if (stop.kind == STOP_NONE && is_dead) {
            thread_drop(thread, EXIT_UNWIND);
            *served = true;
        } else if (stop.kind != STOP_NONE) {
            thread->spared = false;
            stop_serve(space->engine, stop);
            *served = true;
        } else if (!thread->held && !thread->spared &&
                   (thread->process == parents || !thread->in_vfork)) {
            awaited = thread->tid;
        }
    }
    return awaited;
}

static struct error *gather(struct space *space, const struct process *parents)
{
    uint64_t began = clock_now();
    for (uint64_t since = began;;) {
        bool served = false;
        uint64_t now = clock_now();
        pid_t awaited = serve_round(space, parents, now - since > SUSPICION, &served);
        if (served)
            since = clock_now();
        else if (!awaited)
            return NULL;
        else if (now - began > PATIENCE)
            return error_new("thread %d does not stop: it is stuck in the kernel", awaited);
        else
            stop_idle(since);
    }
}

static bool has_unspared_thread(const struct process *process)
{
    vec_foreach(thread, &process->space->threads)
        if ((*thread)->process == process && !(*thread)->spared)
            return true;
    return false;
}

struct error *hold_begin(struct space *space, bool may_spare)
{
    space->holding = true;
    vec_foreach(thread, &space->threads)
        (*thread)->spared = !(*thread)->held && can_be_spared(*thread) && may_spare;
    vec_foreach(thread, &space->threads)
        if (!(*thread)->held && !(*thread)->spared)
            tracee_interrupt((*thread)->tid);
    /* The thread that was to make a process's system calls can end before it stops. */
    for (bool again = true; again;) {
        TRY(gather(space, NULL));
        again = false;
        vec_foreach(thread, &space->threads) {
            if ((*thread)->spared && !has_unspared_thread((*thread)->process)) {
                (*thread)->spared = false;
                tracee_interrupt((*thread)->tid);
                again = true;
            }
        }
    }
    return NULL;
}

struct error *hold_wakers(struct space *space)
{
    vec_foreach(each, &space->threads) {
        struct thread *thread = *each;
        uint64_t sleeps = thread->wait.sleeps;
        if (!thread->spared)
            continue;
        thread->spared = sleeper_is_light(thread) && thread->wait.sleeps == sleeps;
        if (thread->spared)
            thread->seen = space->changes;
        else
            tracee_interrupt(thread->tid);
    }
    return gather(space, NULL);
}

struct error *hold_parents(struct space *space, const struct process *process)
{
    return gather(space, process);
}

static void release(struct space *space)
{
    space->holding = false;
    vec_foreach(each, &space->threads) {
        struct thread *thread = *each;
        thread->spared = false;
        if (!thread->held)
            continue;
        /* Job control can have stopped or continued it while it made calls for us. */
        struct stop stop = stop_peek(thread->tid);
        if (stop.kind != STOP_NONE)
            thread->job_stopped = stop.kind == STOP_GROUP;
        thread->held = false;
        if (thread->job_stopped)
            tracee_resume(thread->tid, RESUME_LISTEN, 0);
        else
            thread_resume(thread, 0);
    }
}

struct error *hold_again(struct space *space)
{
    release(space);
    clock_sleep(100 * MICROSECOND);
    return hold_begin(space, false);
}

void hold_end(struct space *space)
{
    if (space->chore == CHORE_NONE)
        release(space);
}

static bool is_quiet(struct stop stop)
{
    return stop.kind == STOP_QUIET || stop.kind == STOP_GROUP;
}

/* Puts the thread at a hit back on its site, in a quiet stop. The hit is finished from there. */
static bool settle(struct thread *thread)
{
    if (!thread->at_trap)
        return true;
    thread_store_regs(thread);
    thread->at_trap = false;
    thread->must_stop = true; /* in case job control stops the process meanwhile */
    tracee_interrupt(thread->tid);
    tracee_resume(thread->tid, RESUME_RUN, 0);
    return is_quiet(stop_await(thread->tid, UINT64_MAX));
}

/* Whatever stop the thread comes to is left for the main loop, which serves it as any other. */
static bool borrow(struct thread *thread)
{
    if (thread->in_vfork || thread->delivery_sp)
        return false;
    if (stop_peek(thread->tid).kind == STOP_NONE) {
        sleeper_is_light(thread);
        tracee_interrupt(thread->tid);
    }
    uint64_t deadline = clock_now() + BORROWING_PATIENCE;
    struct stop stop;
    while ((stop = stop_await(thread->tid, deadline)).kind == STOP_SYSCALL) {
        thread->must_stop = true;
        stop_serve(thread_engine(thread), stop);
    }
    return is_quiet(stop) && thread_fetch_regs(thread) && !thread_has_trap_pending(thread);
}

static bool make_ready(struct thread *thread, bool may_borrow)
{
    if (thread == thread_space(thread)->serving)
        return !may_borrow && settle(thread);
    if (thread->held)
        return !may_borrow;
    return may_borrow && borrow(thread);
}

/* Seccomp filters and full stacks are a thread's own, so another can succeed where one fails. */
struct error *space_syscall(struct space *space, const struct process *process,
                            struct injection *injection)
{
    AUTO(error) struct error *err = NULL;
    for (int may_borrow = 0; may_borrow < 2; may_borrow++) {
        vec_foreach(thread, &space->threads) {
            if ((process && (*thread)->process != process) || !make_ready(*thread, may_borrow))
                continue;
            error_free(err);
            space->memory.tid = (*thread)->tid;
            err = inject_syscall(&space->memory, &space->gate, (*thread)->tid, injection);
            if (err && err->number == ETIMEDOUT)
                return TAKE(err);
            if (err)
                continue;
            errno = (int)-injection->result;
            return injection->result < 0 ? error_errno("the kernel refused") : NULL;
        }
    }
    return err ? TAKE(err) : error_new("none of its threads can be stopped now");
}

struct error *space_mmap(struct space *space, const struct process *process, struct injection *map)
{
    TRY(space_syscall(space, process, map));
    struct status status;
    struct injection unlock = {.call = {SYS_munlock, map->result, map->call[2]}};
    if (procfs_status(space->memory.tid, &status) && status.locks_memory)
        error_free(space_syscall(space, process, &unlock));
    return NULL;
}

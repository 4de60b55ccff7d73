#include "engine/trap/step.h"

#include "base/clock.h"
#include "engine/stops.h"
#include "engine/trap/signals.h"
#include "tracee/tracee.h"

/* The kernel would reset the action of any of these that the instruction raised while blocked. */
#define FAULTS                                                                             \
    (SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

static bool cannot_run(const struct thread *thread)
{
    return thread->in_vfork || thread->in_syscall || thread->job_stopped;
}

/*
 * Any stop will do, and is left for the main loop. A thread that was in a system call is followed
 * back into it, so that it need not be stopped again until that returns.
 */
static void stop_others(const struct thread *stepping)
{
    const struct space *space = thread_space(stepping);
    pid_list running = {0};
    vec_foreach(each, &space->threads) {
        struct thread *thread = *each;
        struct blocked_call call;
        if (thread == stepping || cannot_run(thread) || stop_peek(thread->tid).kind != STOP_NONE)
            continue;
        if (procfs_blocked_call(thread->tid, &call))
            wait_observe(&thread->wait, thread->tid, &call);
        tracee_interrupt(thread->tid);
        vec_push(&running, thread->tid);
    }
    vec_foreach(tid, &running) {
        struct thread *thread = map_get(&space->engine->threads, *tid);
        struct regs regs;
        /* An exec waits for the stepping thread to die, and that waits for us. */
        while (stop_await(*tid, clock_now() + 10 * MILLISECOND).kind == STOP_NONE &&
               procfs_is_alive(*tid) && stop_peek(stepping->tid).kind != STOP_EXITING)
            ;
        thread->watches_call |= tracee_regs(*tid, &regs) && arch_syscall_current(&regs) >= 0;
    }
    vec_free(&running);
}

static void write_word(const struct space *space, const struct site *site, const void *word)
{
    error_free(memory_write(&space->memory, site->address, word, sizeof(trap_word)));
}

static void hide_step_flag(const struct thread *thread, const struct site *site,
                           const struct instruction *instruction)
{
    const struct memory *memory = &thread_space(thread)->memory;
    uint16_t bit;
    uint16_t flags;
    struct regs regs;
    if (arch_pushes_step_flag(bytes_of(site->code, site->length), instruction, &bit) &&
        tracee_regs(thread->tid, &regs) && memory_read(memory, arch_sp(&regs), &flags, 2)) {
        flags &= ~bit;
        memory_store(memory, arch_sp(&regs), &flags, 2);
    }
}

static struct stop run_to_stop(struct thread *thread, enum resume_how how)
{
    struct stop stop;
    do {
        tracee_resume(thread->tid, how, 0);
        stop = stop_await(thread->tid, UINT64_MAX);
        thread->must_stop |= stop.kind == STOP_GROUP;
        /* A stop that comes first leaves the step, or its trap, for the next try. */
    } while (stop.kind == STOP_QUIET || stop.kind == STOP_GROUP);
    return stop;
}

static bool is_our_trap(const struct thread *thread, struct stop stop)
{
    return stop.kind == STOP_SIGNAL && stop.number == SIGTRAP &&
           tracee_siginfo(thread->tid).si_code > 0;
}

/* A step does only one round of a string instruction. A breakpoint after it does for the rest. */
static struct stop finish_repeats(struct thread *thread, const struct site *site, struct stop stop)
{
    const struct memory *memory = &thread_space(thread)->memory;
    remote_addr next = site->address + site->length;
    struct regs regs;
    trap_word after;
    if (!is_our_trap(thread, stop) || !tracee_regs(thread->tid, &regs) ||
        arch_pc(&regs) != site->address || !memory_peek(memory, next, &after, sizeof after))
        return stop;
    error_free(memory_write(memory, next, &(trap_word){ARCH_TRAP}, sizeof after));
    stop = run_to_stop(thread, RESUME_RUN);
    error_free(memory_write(memory, next, &after, sizeof after));
    if (is_our_trap(thread, stop))
        tracee_set_pc(thread->tid, next);
    return stop;
}

static void step_in_place(struct thread *thread, struct site *site)
{
    struct space *space = thread_space(thread);
    struct instruction instruction;
    arch_decode(bytes_of(site->code, site->length), site->address, &instruction);
    uint64_t mask = tracee_mask(thread->tid);
    stop_others(thread);
    /* A fast timer would otherwise come before the instruction every time. */
    thread_store_state(thread, mask | ~FAULTS);
    write_word(space, site, site->code);
    /* A system call can block, so it is only followed as far as the kernel. */
    struct stop stop =
        run_to_stop(thread, instruction.flow == FLOW_SYSCALL ? RESUME_TO_SYSCALL : RESUME_ONE_STEP);
    if (instruction.flow == FLOW_NEXT)
        stop = finish_repeats(thread, site, stop);
    write_word(space, site, &(trap_word){ARCH_TRAP});
    site->change = ++space->changes;
    tracee_set_mask(thread->tid, mask);
    thread->at_trap = false;
    bool stepped = is_our_trap(thread, stop);
    if (stepped)
        hide_step_flag(thread, site, &instruction);
    if (stepped || stop.kind == STOP_SYSCALL) {
        thread_resume(thread, 0);
    } else if (tracee_regs(thread->tid, &thread->regs) && arch_pc(&thread->regs) == site->address) {
        signal_expect_repeat(thread, site); /* a fault or a SIGSTOP, for the main loop */
    }
}

void step_over(struct thread *thread, struct site *site)
{
    if (!site->slot && site->armed)
        return step_in_place(thread, site);
    if (site->slot)
        tracee_set_pc(thread->tid, site->slot);
    else
        thread_store_regs(thread);
    thread_resume(thread, 0);
}

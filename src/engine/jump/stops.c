/* Threads that stop inside stubs: for the tracer's help, at a fault, or for a signal. */
#include "engine/stops.h"
#include "base/clock.h"
#include "engine/family.h"
#include "engine/jump/callers.h"
#include "engine/jump/patches.h"
#include "engine/jump/positions.h"
#include "engine/modules.h"
#include "engine/trap/hit.h"
#include "engine/trap/signals.h"
#include "engine/trap/strays.h"
#include "tracee/tracee.h"

enum {
    MOST_DEFERRALS = 20,
    MOST_INTERRUPTED = 1024,
};

/* Changes registers that stand on a return instruction into the caller's. */
static bool pretend_return(const struct space *space, struct regs *regs)
{
    remote_addr to;
    if (!memory_read(&space->memory, arch_sp(regs), &to, sizeof to))
        return false;
    arch_pretend_return(regs, to);
    return true;
}

void jump_forget_frame(const struct space *space, remote_addr function, remote_addr frame)
{
    const struct jump *jump = space->jump;
    const struct post *post = jump ? map_get(&jump->posts, function) : NULL;
    for (size_t i = 0; post && post->keeps && i < jump->lanes.len; i++)
        ring_forget_kept(&jump->lanes.items[i]->ring, frame ^ post->salt);
}

/* Does what the tap would have, as a trap there would. */
static void serve_tap(struct thread *thread, struct regs regs, struct stub_place place)
{
    struct space *space = thread_space(thread);
    jump_forget_frame(space, patches_find(space->jump, place.pc)->span.start,
                      arch_frame_at_entry(&regs));
    if (place.tap == TAP_ENTRY)
        hit_serve_logged(thread, site_find(space, place.pc), &regs);
    else if (place.tap == TAP_RETURNED || pretend_return(space, &regs))
        hit_serve_return(thread, &regs);
}

void jump_serve_stop(struct thread *thread)
{
    struct space *space = thread_space(thread);
    struct regs regs = thread->regs;
    struct stub_place place;
    if (!regs_leave_stub(space, space->jump, &regs, &place) || thread->process->muted)
        return;
    serve_tap(thread, regs, place);

    struct post *post = map_get(&space->jump->posts, place.pc);
    remote_addr caller;
    if (arch_thread_ring(&regs)) {
        if (post && memory_read(&space->memory, arch_frame_at_entry(&regs), &caller, sizeof caller))
            callers_meet(space, post, caller);
    } else if (thread->ring_state != RING_REFUSED && !thread->process->guest) {
        thread->ring_state = RING_WANTED;
        space->jump->wants_rings = true;
        jump_schedule(space);
    }
}

static bool is_fault(const struct thread *thread, int number)
{
    return (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE) &&
           tracee_siginfo(thread->tid).si_code > 0;
}

static bool is_step(const struct thread *thread, int number)
{
    return number == SIGTRAP && arch_is_stepping(&thread->regs) &&
           tracee_siginfo(thread->tid).si_code == TRAP_TRACE;
}

static bool is_inside(struct span window, remote_addr pc)
{
    return span_holds(window, pc) && pc != window.start;
}

/* Whether the last instruction that a thread has run in a stub was a whole one of the program's. */
static bool follows_own_instruction(const struct thread *thread, const struct stub *stub,
                                    remote_addr pc)
{
    return is_inside(stub->header.window.code, pc) &&
           arch_pc(&thread->regs) ==
               arch_stub_enter(stub->bytes, stub->at, (struct stub_place){.pc = pc});
}

/* A page has gone since the tap asked about it, the stack is full, or the counter is forbidden. */
bool jump_absorb_fault(struct thread *thread, int number)
{
    struct space *space = thread_space(thread);
    if (!space->jump)
        return false;
    bool steps = is_step(thread, number);
    if (steps) {
        thread_leave_slot(thread);
        thread_leave_island(space->jump, thread);
    }
    struct regs regs = thread->regs;
    struct stub_place place;
    if (!jump_holds(space, arch_pc(&regs)) || !(steps || is_fault(thread, number)))
        return false;
    const struct block *block = regs_leave_stub(space, space->jump, &regs, &place);
    if (!block || place.tap == TAP_KINDS)
        return block && steps && !follows_own_instruction(thread, block->stub, place.pc);

    struct stub_place after = {place.pc, place.tap + 1, TAP_KINDS};
    thread->regs = regs;
    arch_set_pc(&thread->regs, arch_stub_enter(block->stub->bytes, block->stub->at, after));
    thread_store_regs(thread);
    if (thread->lane)
        ring_forget_pages(&thread->lane->ring, true);
    if (place.passed <= place.tap && !space->jump->is_silent && !thread->process->muted)
        serve_tap(thread, regs, place);
    return true;
}

/* Most of a stub's time at an exit is spent on the return instruction, which is easy to finish. */
static bool can_finish_return(const struct space *space, struct stub_place place)
{
    const struct module *module = module_of_code(space, place.pc);
    const struct site *site = site_find(space, place.pc);
    return module && arch_is_plain_return(module_bytes_at(module, place.pc)) &&
           !(site && site->armed && !place.passed);
}

/* A handler may return to the instruction that has faulted, or step over it. */
static void make_labels(struct space *space, struct span window, remote_addr pc)
{
    struct instruction step;
    if (!arch_decode(module_bytes_at(module_of_code(space, pc), pc), pc, &step) ||
        (pc == window.start && pc + step.length == window.end))
        return;
    vec_push(&space->jump->faults, pc);
    vec_push(&space->jump->faults, pc + step.length);
    patches_touch(space->jump, patches_find(space->jump, pc));
    jump_schedule(space);
}

/* Real-time signals must keep their order, but for the one that cancels a thread. */
static bool may_defer(const struct thread *thread, int number)
{
    struct status status;
    return number != SIGTRAP && number <= __SIGRTMIN && !thread_space(thread)->holding &&
           (!thread->resent.si_signo || thread->resent.si_signo == number) &&
           !is_fault(thread, number) && procfs_status(thread->tid, &status) &&
           status.caught & SIGNAL_BIT(number);
}

/* Single steps would be surer, and would kill the thread if the tracer died during one. */
bool jump_defer_signal(struct thread *thread, int number)
{
    struct space *space = thread_space(thread);
    struct regs regs = thread->regs;
    struct stub_place place;
    const struct block *block =
        space->jump ? regs_leave_stub(space, space->jump, &regs, &place) : NULL;
    if (!block || !is_inside(block->stub->header.window.code, place.pc) ||
        can_finish_return(space, place) || thread->deferrals == MOST_DEFERRALS ||
        !may_defer(thread, number)) {
        thread->deferrals = 0;
        return false;
    }
    siginfo_t info = tracee_siginfo(thread->tid);
    bool is_pending = thread->resent.si_signo; /* then the two merge, as they would in the kernel */
    thread_resume(thread, 0);
    if (is_pending)
        return true;
    clock_sleep(++thread->deferrals * 10 * MICROSECOND);
    strays_resend(thread, &info);
    return true;
}

/* Its frame can be on a stack that no thread is running when the stub has to go. */
static void stay_in_stub(struct thread *thread, const struct stub *stub, struct stub_place place)
{
    struct jump *jump = thread_space(thread)->jump;
    arch_set_pc(&thread->regs, arch_stub_enter(stub->bytes, stub->at, place));
    vec_remove_value(&jump->interrupted, arch_sp(&thread->regs));
    if (jump->interrupted.len == MOST_INTERRUPTED)
        vec_remove(&jump->interrupted, 0);
    vec_push(&jump->interrupted, arch_sp(&thread->regs));
}

void jump_prepare_signal(struct thread *thread, int number)
{
    struct space *space = thread_space(thread);
    struct stub_place place;
    if (!space->jump)
        return;
    if (patches_find(space->jump, arch_pc(&thread->regs)))
        thread_leave_island(space->jump, thread);
    const struct block *block = regs_leave_stub(space, space->jump, &thread->regs, &place);
    if (!block)
        return;
    struct span window = block->stub->header.window.code;
    const struct site *site = site_find(space, place.pc);
    if (span_holds(window, place.pc) && (is_fault(thread, number) || is_step(thread, number))) {
        make_labels(space, window, place.pc);
    } else if (is_inside(window, place.pc)) {
        if (!can_finish_return(space, place) || !pretend_return(space, &thread->regs))
            stay_in_stub(thread, block->stub, place);
        else if (!space->jump->is_silent)
            hit_serve_return(thread, &thread->regs);
        site = NULL;
    }
    if (site && place.passed)
        signal_expect_repeat(thread, site);
    thread_store_regs(thread);
}

void jump_note_stop(struct thread *thread)
{
    jump_drain(thread_space(thread), thread);
    if (thread->lane) /* it may be about to block the signals of a fault */
        ring_forget_pages(&thread->lane->ring, false);
}

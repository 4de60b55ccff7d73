/* Threads that stop inside stubs: for the tracer's help, at a fault, or for a signal. */
#include "engine/stops.h"
#include "engine/family.h"
#include "engine/jump/patches.h"
#include "engine/jump/positions.h"
#include "engine/jump/posts.h"
#include "engine/modules.h"
#include "engine/trap/hit.h"
#include "engine/trap/signals.h"
#include "tracee/tracee.h"

/* Changes registers that stand on a return instruction into the caller's. */
static bool pretend_return(const struct space *space, struct regs *regs)
{
    remote_addr to;
    if (!memory_read(&space->memory, arch_sp(regs), &to, sizeof to))
        return false;
    arch_pretend_return(regs, to);
    return true;
}

/* Does what the tap would have, as a trap there would. */
static void serve_tap(struct thread *thread, struct regs regs, struct stub_place place)
{
    struct space *space = thread_space(thread);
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
            post_meet_caller(space, post, caller);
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

/* A page has gone since the tap asked about it, the stack is full, or the counter is forbidden. */
bool jump_absorb_fault(struct thread *thread, int number)
{
    struct space *space = thread_space(thread);
    struct regs regs = thread->regs;
    struct stub_place place;
    if (!jump_holds(space, arch_pc(&regs)) || !is_fault(thread, number))
        return false;
    const struct block *block = regs_leave_stub(space, space->jump, &regs, &place);
    if (!block || place.tap == TAP_KINDS)
        return false;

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
static bool finish_return(struct thread *thread, struct stub_place place)
{
    struct space *space = thread_space(thread);
    const struct module *module = module_of_code(space, place.pc);
    const struct site *site = site_find(space, place.pc);
    if (!module || !arch_is_plain_return(module_bytes_at(module, place.pc)) ||
        (site && site->armed && !place.passed) || !pretend_return(space, &thread->regs))
        return false;
    if (!space->jump->is_silent)
        hit_serve_return(thread, &thread->regs);
    return true;
}

/* The handler must see the fault's own address, and be able to return to it. */
static void make_label(struct space *space, remote_addr address)
{
    vec_push(&space->jump->faults, address);
    patches_touch(space->jump, patches_find(space->jump, address));
    jump_schedule(space);
}

void jump_prepare_signal(struct thread *thread, int number)
{
    struct space *space = thread_space(thread);
    struct stub_place place;
    if (!space->jump)
        return;
    if (thread->lane) /* the handler may block the signals of a fault */
        ring_forget_pages(&thread->lane->ring, false);
    if (patches_find(space->jump, arch_pc(&thread->regs)))
        thread_leave_island(space->jump, thread);
    const struct block *block = regs_leave_stub(space, space->jump, &thread->regs, &place);
    if (!block)
        return;
    struct span window = block->stub->header.window.code;
    const struct site *site = site_find(space, place.pc);
    bool is_inside = span_holds(window, place.pc) && place.pc != window.start;
    if (is_inside && is_fault(thread, number)) {
        make_label(space, place.pc);
    } else if (is_inside) {
        if (!finish_return(thread, place))
            arch_set_pc(&thread->regs, arch_stub_enter(block->stub->bytes, block->stub->at, place));
        site = NULL;
    }
    if (site && place.passed)
        signal_expect_repeat(thread, site);
    thread_store_regs(thread);
}

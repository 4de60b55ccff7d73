#include "engine/trap/masks.h"

#include "engine/trap/guard.h"
#include "tracee/tracee.h"

bool masks_believes(const struct thread *thread, uint64_t mask)
{
    const struct belief *newest = thread->beliefs;
    if (mask & TRAP_BIT)
        return true;
    for (size_t i = 0; i < thread->belief_count; i++)
        if (thread->beliefs[i].mask == mask)
            return thread->beliefs[i].blocked;
    /* A mask that we have not seen is a handler's, which adds to the one before. */
    return thread->belief_count && newest->blocked && (mask & newest->mask) == newest->mask;
}

void masks_remember(struct thread *thread, uint64_t believed)
{
    struct belief belief = {believed & ~TRAP_BIT, believed & TRAP_BIT};
    size_t at = 0;
    while (at < thread->belief_count && thread->beliefs[at].mask != belief.mask)
        at++;
    if (at == COUNT(thread->beliefs))
        at--;
    else if (at == thread->belief_count)
        thread->belief_count++;
    memmove(thread->beliefs + 1, thread->beliefs, at * sizeof belief);
    thread->beliefs[0] = belief;
}

void masks_note(struct thread *thread, uint64_t believed)
{
    masks_remember(thread, believed);
    if (believed & TRAP_BIT) {
        thread->plain_signals = 0;
        guard_publish_mask(thread, believed & ~TRAP_BIT);
    } else {
        thread->handler_context = 0;
        guard_withdraw_mask(thread);
    }
}

void masks_adopt(struct thread *thread)
{
    uint64_t mask = tracee_mask(thread->tid);
    if (!(mask & TRAP_BIT) || thread->trap_parked)
        return;
    masks_note(thread, mask);
    tracee_set_mask(thread->tid, mask & ~TRAP_BIT);
}

/* Returns the mask that the handler's return will put back, as the thread believes it. */
static uint64_t note_frame(struct thread *thread)
{
    remote_addr context = arch_handler_context(&thread->regs);
    uint64_t saved = 0;
    memory_read(&thread_space(thread)->memory, arch_context_mask_address(context), &saved,
                sizeof saved);
    bool believed = masks_believes(thread, saved);
    if (believed && context >= thread->handler_context) {
        thread->handler_context = context;
        thread->handler_saved_mask = saved;
    } else if (!believed) {
        thread->handler_context = 0;
    }
    return saved | (believed ? TRAP_BIT : 0);
}

bool masks_enter_handler(struct thread *thread, bool stripped)
{
    uint64_t outside = note_frame(thread);
    uint64_t real = tracee_mask(thread->tid);
    if (!(stripped || real & TRAP_BIT) || thread->trap_parked)
        return outside & TRAP_BIT;
    masks_remember(thread, outside);
    if ((real | TRAP_BIT) != (outside | TRAP_BIT) || thread_space(thread)->handles_trap)
        masks_remember(thread, real | TRAP_BIT);
    if (real & TRAP_BIT)
        tracee_set_mask(thread->tid, real & ~TRAP_BIT);
    return true;
}

void masks_enter_trap_handler(struct thread *thread, struct signal_action action)
{
    uint64_t mask = note_frame(thread) | action.mask | (action.flags & SA_NODEFER ? 0 : TRAP_BIT);
    masks_remember(thread, mask);
    tracee_set_mask(thread->tid, mask & ~TRAP_BIT);
}

void masks_leave_handler(struct thread *thread)
{
    const struct memory *memory = &thread_space(thread)->memory;
    remote_addr context = arch_returning_context(&thread->regs);
    uint64_t saved;
    if (!memory_read(memory, arch_context_mask_address(context), &saved, sizeof saved))
        return;
    /* A frame from before the attach has the bit itself. */
    if (saved & TRAP_BIT) {
        thread->handler_context = context;
        thread->handler_saved_mask = saved & ~TRAP_BIT;
        memory_store(memory, arch_context_mask_address(context), &thread->handler_saved_mask,
                     sizeof saved);
    }
    masks_note(thread, saved | (context <= thread->handler_context ? TRAP_BIT : 0));
}

/* A handler that is still running will put back the mask in its frame. */
static void restore_frame(const struct thread *thread, uint64_t mask)
{
    const struct memory *memory = &thread_space(thread)->memory;
    remote_addr where = arch_context_mask_address(thread->handler_context);
    uint64_t saved;
    if (!thread->handler_context || mask == thread->handler_saved_mask ||
        arch_sp(&thread->regs) > thread->handler_context ||
        !memory_read(memory, where, &saved, sizeof saved) || saved != thread->handler_saved_mask)
        return;
    saved |= TRAP_BIT;
    memory_store(memory, where, &saved, sizeof saved);
}

void masks_restore(struct thread *thread)
{
    if (!thread->belief_count)
        return;
    uint64_t mask = tracee_mask(thread->tid);
    restore_frame(thread, mask);
    if (!(mask & TRAP_BIT) && masks_believes(thread, mask))
        tracee_set_mask(thread->tid, mask | TRAP_BIT);
    thread->belief_count = 0;
}

void masks_inherit(struct thread *child, const struct thread *parent)
{
    uint64_t mask = tracee_mask(parent->tid);
    memcpy(child->beliefs, parent->beliefs, sizeof child->beliefs);
    child->belief_count = parent->belief_count;
    if (masks_believes(parent, mask))
        masks_note(child, mask | TRAP_BIT);
}

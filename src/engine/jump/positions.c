#include "engine/jump/positions.h"

#include "engine/jump/arenas.h"
#include "engine/jump/patches.h"
#include "engine/stops.h"
#include "engine/trap/scratch.h"
#include "engine/trap/signals.h"

enum {
    CHUNK_WORDS = 4096,
    HANDLER_DEPTH = 1 << 20, /* how far above the stack pointer a signal frame is looked for */
    LARGEST_SIGNAL_FRAME = 16 << 10,
    MOST_STACKS = 4,
};

/* Returns the stack pointer of a frame that has interrupted some other stack, or 0. */
static remote_addr scan_stack(struct thread *thread, remote_addr sp, size_t depth,
                              struct positions *out)
{
    uint64_t words[CHUNK_WORDS];
    const size_t step = CHUNK_WORDS - ARCH_SIGNAL_CONTEXT_WORDS + 1;
    remote_addr start = sp - sp % 8, at = start, elsewhere = 0;
    for (size_t count = CHUNK_WORDS; count == CHUNK_WORDS && at - start < depth; at += 8 * step) {
        count = memory_read_some(&thread_space(thread)->memory, at, words, sizeof words) / 8;
        for (size_t i = 0; i + ARCH_SIGNAL_CONTEXT_WORDS <= count; i++) {
            if (!arch_is_signal_context(words + i, at + 8 * i))
                continue;
            const struct context *context = (const struct context *)(words + i);
            struct position position = {thread, .context = at + 8 * i};
            arch_set_pc(&position.regs, arch_context_pc(context));
            arch_set_sp(&position.regs, arch_context_sp(context));
            position.may_be_fault = arch_context_may_be_fault(words + i);
            vec_push(out, position);
            if (span_holds(arch_context_stack(context), position.context) &&
                !span_holds(arch_context_stack(context), arch_context_sp(context)))
                elsewhere = arch_context_sp(context);
        }
    }
    return elsewhere;
}

/* No stack goes on past its thread's local storage, though readable memory often does. */
static size_t depth_above(const struct thread *thread, remote_addr sp)
{
    uint64_t distance = arch_thread_pointer(&thread->regs) - sp;
    return distance < HANDLER_DEPTH ? distance : HANDLER_DEPTH;
}

void thread_leave_island(const struct jump *jump, struct thread *thread)
{
    uint8_t code[JUMP_SIZE];
    struct instruction step;
    remote_addr pc = arch_pc(&thread->regs);
    if (arch_syscall_current(&thread->regs) >= 0 ||
        memory_peek(&thread_space(thread)->memory, pc, code, sizeof code) != sizeof code ||
        !arch_decode(bytes_of(code, sizeof code), pc, &step) || step.flow != FLOW_JUMP)
        return;
    const struct block *block = arenas_block(jump, step.target);
    if (block && block->stub->header.window.island == pc) {
        arch_set_pc(&thread->regs, step.target);
        thread_store_regs(thread);
    }
}

void thread_leave_slot(struct thread *thread)
{
    const struct site *site = scratch_evacuate(thread);
    if (site)
        signal_expect_repeat(thread, site);
}

void thread_leave_tap(struct thread *thread)
{
    const struct space *space = thread_space(thread);
    struct regs regs = thread->regs;
    struct stub_place place;
    const struct block *block = regs_leave_stub(space, space->jump, &regs, &place);
    if (!block || place.tap == TAP_KINDS)
        return;
    thread->regs = regs;
    arch_set_pc(&thread->regs, arch_stub_enter(block->stub->bytes, block->stub->at, place));
    thread_store_regs(thread);
}

void positions_gather(struct space *space, const struct jump *jump, struct positions *out)
{
    vec_foreach(each, &space->threads) {
        struct thread *thread = *each;
        if (thread->held) {
            thread_leave_slot(thread);
            thread_leave_island(jump, thread);
            vec_push(out, (struct position){thread, .regs = thread->regs});
        }
        remote_addr sp = arch_sp(&thread->regs);
        for (int stacks = 0; sp && stacks < MOST_STACKS; stacks++)
            sp = scan_stack(thread, sp, depth_above(thread, sp), out);
    }
    /* A frame is a little below where its thread stood, and a small stack can end sooner. */
    for (size_t i = 0; space->threads.len && i < jump->interrupted.len; i++) {
        remote_addr sp = jump->interrupted.items[i], start = sp - LARGEST_SIGNAL_FRAME;
        uint8_t byte;
        while (start < sp && !memory_read(&space->memory, start, &byte, 1))
            start = (start | (ARCH_PAGE_SIZE - 1)) + 1;
        scan_stack(space->threads.items[0], start, LARGEST_SIGNAL_FRAME, out);
    }
}

/* What looks like a signal frame may be a stale one, so only its pc, which is ours, is written. */
static void store(struct position *position)
{
    struct thread *thread = position->thread;
    remote_addr pc = arch_pc(&position->regs);
    if (position->context) {
        memory_store(&thread_space(thread)->memory, arch_context_pc_address(position->context), &pc,
                     sizeof pc);
    } else {
        thread->regs = position->regs;
        thread_store_regs(thread);
    }
}

const struct block *regs_leave_stub(const struct space *space, const struct jump *jump,
                                    struct regs *regs, struct stub_place *out)
{
    const struct stub_arena *arena = arenas_find(jump, arch_pc(regs));
    if (!arena)
        return NULL;
    struct stub_stack stack = {0};
    memory_read_some(&space->memory, arch_sp(regs), &stack, sizeof stack);
    const struct block *block = arenas_block(jump, arch_stub_address(regs, arena->start, &stack));
    return block && arch_stub_leave(block->stub->bytes, block->stub->at, &stack, regs, out) ? block
                                                                                            : NULL;
}

/* False for a signal frame in a tap, which only a killed ptracer can have let happen. */
static bool take_out(const struct space *space, const struct jump *jump, struct position *position)
{
    struct regs regs = position->regs;
    const struct block *block = regs_leave_stub(space, jump, &regs, &position->place);
    if (!block || !block->is_leaving)
        return true;
    if (position->context && arch_sp(&regs) != arch_sp(&position->regs))
        return false;
    position->regs = regs;
    position->has_moved = true;
    return true;
}

static void put_in(const struct space *space, const struct jump *jump, struct position *position)
{
    remote_addr pc = arch_pc(&position->regs);
    const struct stub *stub = patches_stub(jump, pc);
    struct stub_place place = position->has_moved ? position->place : (struct stub_place){.pc = pc};
    const struct site *site = site_find(space, pc);
    if (!stub && site && place.passed && !position->context)
        signal_expect_repeat(position->thread, site);
    if (!stub || (pc == stub->header.window.code.start && !place.passed) ||
        (position->context && !position->has_moved))
        return;
    remote_addr inside = arch_stub_enter(stub->bytes, stub->at, place);
    if (inside) {
        arch_set_pc(&position->regs, inside);
        position->has_moved = true;
    }
}

bool positions_move(struct space *space, const struct jump *jump, struct positions *positions)
{
    bool are_all_out = true;
    vec_foreach(position, positions) {
        are_all_out &= take_out(space, jump, position);
        put_in(space, jump, position);
        if (position->has_moved)
            store(position);
    }
    return are_all_out;
}

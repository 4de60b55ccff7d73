#include "engine/trap/leftovers.h"

#include "engine/hold.h"
#include "engine/jump/jump.h"
#include "engine/trap/actions.h"
#include "engine/trap/masks.h"
#include "tracee/tracee.h"

#include <sys/syscall.h>

enum {
    MOST_ROUNDS = 2000
};

typedef VEC(remote_addr) address_list;

/* The tracer can have died between mapping an arena and writing to it. */
static void find_arenas(const struct space *space, const struct maps *maps, address_list *out)
{
    vec_foreach(mapping, &maps->list) {
        uint64_t magic;
        if (mapping->span.end - mapping->span.start == GUARD_ARENA_SIZE && !mapping->inode &&
            mapping->executable && !mapping->writable &&
            memory_read(&space->memory, mapping->span.start, &magic, sizeof magic) &&
            (magic == GUARD_MAGIC || magic == 0))
            vec_push(out, mapping->span.start);
    }
}

static void heal(const struct space *space, remote_addr arena, unsigned turn)
{
    struct guard_slot slot;
    for (remote_addr at = arena + GUARD_SLOTS_AT;
         at < arena + GUARD_ARENA_SIZE && memory_read(&space->memory, at, &slot, sizeof slot) &&
         slot.address;
         at += sizeof slot) {
        trap_word found = 0;
        if (slot.address != GUARD_SLOT_FREE && slot.turn == turn)
            memory_peek(&space->memory, slot.address, &found, sizeof found);
        if (found == ARCH_TRAP)
            error_free(memory_write(&space->memory, slot.address, &slot.original, sizeof found));
    }
}

static bool is_in_arenas(const address_list *arenas, remote_addr address)
{
    vec_foreach(arena, arenas)
        if (address - *arena < GUARD_ARENA_SIZE)
            return true;
    return false;
}

/* Its trap can be from an old site, which only the guard can send it on from. */
static bool needs_guard(const struct thread *thread, const address_list *arenas)
{
    return arenas->len && tracee_pending(thread->tid, false) & ~tracee_mask(thread->tid) & TRAP_BIT;
}

/* In a slot, the guard or the gate. */
static bool is_inside(const struct thread *thread, const address_list *arenas)
{
    remote_addr pc = arch_pc(&thread->regs);
    return is_in_arenas(arenas, pc) ||
           pc - gate_usual_place(&thread_space(thread)->layout) < GATE_SIZE;
}

static struct error *wait_out(struct space *space, const address_list *arenas,
                              bool is_busy(const struct thread *, const address_list *))
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool busy = false;
        vec_foreach(thread, &space->threads)
            busy = busy || ((*thread)->held && is_busy(*thread, arenas));
        if (!busy)
            return NULL;
        TRY(hold_again(space));
    }
    return error_new("it is stopped inside what a killed ptracer left; continue it first");
}

static void restore_masks(const struct space *space, const struct guard_header *header)
{
    /* It may only have been in its own handler, and a wrong block would make its next trap fatal.
     */
    if (header->action.handler > (uintptr_t)SIG_IGN)
        return;
    for (size_t i = 0; i < COUNT(header->masks); i++) {
        const struct guard_mask *entry = &header->masks[i];
        const struct thread *thread = map_get(&space->engine->threads, entry->tid);
        if (thread && thread_space(thread) == space && tracee_mask(thread->tid) == entry->mask)
            tracee_set_mask(thread->tid, entry->mask | TRAP_BIT);
    }
}

static struct error *restore_actions(struct space *space, const address_list *arenas)
{
    struct process *process = space->processes.items[0];
    AUTO_FREE struct guard_header *header = NEW(struct guard_header);
    struct signal_action action;
    TRY(gate_open(&space->memory, &space->layout, &space->gate));
    TRY(actions_exchange(process, SIGTRAP, NULL, &action));
    vec_foreach(arena, arenas) {
        if (!memory_read(&space->memory, *arena, header, sizeof *header))
            continue;
        process->stripped_actions = header->stripped;
        TRY(actions_restore(process));
        if (action.handler == *arena + GUARD_CODE_AT)
            TRY(actions_exchange(process, SIGTRAP, &header->action, NULL));
    }
    return NULL;
}

static struct error *remove_arenas(struct space *space, const address_list *arenas)
{
    AUTO_FREE struct guard_header *header = NEW(struct guard_header);
    vec_foreach(arena, arenas)
        if (memory_read(&space->memory, *arena, header, sizeof *header))
            restore_masks(space, header);
    vec_foreach(arena, arenas)
        TRY(space_syscall(space, NULL,
                          &(struct injection){.call = {SYS_munmap, *arena, GUARD_ARENA_SIZE}}));
    return gate_close(&space->memory, &space->gate);
}

/* Where nothing may be injected, the pages stay. With the text healed, they are idle. */
static struct error *clear(struct space *space, const address_list *arenas)
{
    if (!arenas->len && !space->half_armed)
        return wait_out(space, arenas, is_inside);
    TRY(hold_begin(space, false));
    for (unsigned turn = 0; turn < GUARD_TURNS; turn++)
        vec_foreach(arena, arenas)
            heal(space, *arena, turn);
    TRY(wait_out(space, arenas, needs_guard));
    /* The action goes first, or the program's own traps would keep leading threads in. */
    bool injects = space->processes.len && !space->engine->options.no_inject;
    AUTO(error) struct error *refusal = injects ? restore_actions(space, arenas) : NULL;
    AUTO(error) struct error *err = wait_out(space, arenas, is_inside);
    if (!injects || refusal)
        return NULL;
    if (!err && space->processes.len)
        error_free(remove_arenas(space, arenas));
    return TAKE(err);
}

struct error *leftovers_clear(struct space *space)
{
    SCOPED(maps) struct maps maps = {0};
    address_list arenas = {0};
    TRY(maps_read(space->memory.tid, &maps));
    find_arenas(space, &maps, &arenas);
    struct error *err = clear(space, &arenas);
    if (!err && space->threads.len)
        err = jump_clear_leftovers(space, &maps, arenas.len);
    vec_free(&arenas);
    return err;
}

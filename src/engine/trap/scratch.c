#include "engine/trap/scratch.h"

#include "engine/hold.h"
#include "engine/modules.h"
#include "engine/stops.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    SLOTS_PER_ARENA = (GUARD_ARENA_SIZE - GUARD_SLOTS_AT) / GUARD_SLOT_SIZE,
    MAPPING_TRIES = 4
};

static struct scratch_arena *arena_of(const struct space *space, remote_addr address)
{
    vec_foreach(arena, &space->arenas)
        if (address - (*arena)->start < GUARD_ARENA_SIZE)
            return *arena;
    return NULL;
}

bool scratch_holds(const struct space *space, remote_addr address)
{
    return arena_of(space, address);
}

static size_t slot_index(const struct scratch_arena *arena, remote_addr address)
{
    return (address - arena->start - GUARD_SLOTS_AT) / GUARD_SLOT_SIZE;
}

static remote_addr slot_address(const struct scratch_arena *arena, size_t index)
{
    return arena->start + GUARD_SLOTS_AT + index * GUARD_SLOT_SIZE;
}

static struct scratch_arena *arena_add(struct space *space, remote_addr start, uint64_t change)
{
    struct scratch_arena *arena = NEW(struct scratch_arena);
    arena->start = start;
    arena->change = change;
    vec_push(&space->arenas, arena);
    return arena;
}

static struct error *publish_arenas(const struct space *space)
{
    remote_addr starts[GUARD_MAX_ARENAS + 1] = {0};
    for (size_t i = 0; i < space->arenas.len; i++)
        starts[i] = space->arenas.items[i]->start;
    return memory_write(&space->memory, starts[0] + GUARD_HEADER_ARENAS, starts, sizeof starts);
}

static struct error *map_near(struct space *space, struct span near, size_t size, remote_addr *out)
{
    SCOPED(maps) struct maps maps = {0};
    TRY(maps_read(space->memory.tid, &maps));
    *out = maps_find_gap(&maps, near, ARCH_REACH, size);
    if (!*out)
        return error_new("it has no free addresses near its code");
    const uint64_t unmap[7] = {SYS_munmap, *out, size};
    struct injection map = {
        .call = {SYS_mmap, *out, size, PROT_READ | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE, -1, 0},
        .undo = unmap,
    };
    return space_mmap(space, NULL, &map);
}

struct error *scratch_map_near(struct space *space, struct span near, size_t size, remote_addr *out)
{
    struct error *err = map_near(space, near, size, out);
    /* Threads that run on can take the gap first. */
    for (int tries = 1; err && err->number == EEXIST && tries < MAPPING_TRIES; tries++) {
        error_free(err);
        err = map_near(space, near, size, out);
    }
    return err;
}

static struct error *arena_map(struct space *space, struct span near)
{
    if (space->arenas.len == GUARD_MAX_ARENAS)
        return error_new("it has too many scratch pages");
    remote_addr start = 0;
    TRY(scratch_map_near(space, near, GUARD_ARENA_SIZE, &start));
    arena_add(space, start, ++space->changes);
    uint64_t magic = GUARD_MAGIC;
    TRY(memory_write(&space->memory, start, &magic, sizeof magic));
    return publish_arenas(space);
}

static struct scratch_arena *arena_near(const struct space *space, struct span near)
{
    vec_foreach(each, &space->arenas) {
        struct scratch_arena *arena = *each;
        bool has_room = arena->unused.len || arena->slots.len < SLOTS_PER_ARENA;
        if (has_room && arena->start + ARCH_REACH >= near.end &&
            arena->start + GUARD_ARENA_SIZE <= near.start + ARCH_REACH)
            return arena;
    }
    return NULL;
}

struct error *scratch_cover(struct space *space, const struct module *module)
{
    /* The vDSO is seldom probed, and can lie far from the rest. */
    if (!space->injected || !module->inode || arena_near(space, module->text))
        return NULL;
    return arena_map(space, module->text);
}

static bool plan_site(const struct site *site, remote_addr slot, struct step_plan *plan)
{
    AUTO(error)
    struct error *err =
        arch_plan_step(bytes_of(site->code, site->length), site->address, slot, plan);
    return !err;
}

static bool write_slot(struct space *space, const struct site *site, remote_addr at)
{
    struct step_plan plan;
    struct guard_slot slot = {.address = site->address, .turn = site->turn};
    if (!plan_site(site, at, &plan))
        return false;
    memcpy(slot.code, plan.code, plan.size);
    memcpy(&slot.original, site->code, sizeof(trap_word));
    AUTO(error) struct error *err = memory_write(&space->memory, at, &slot, sizeof slot);
    return !err;
}

void scratch_assign(struct space *space, struct site *site)
{
    const struct module *module = module_of_code(space, site->address);
    struct span here = {site->address, site->address + 1};
    /* It can hold an address that the loader has yet to fill in, which a copy would never get. */
    if (site->length > sizeof(remote_addr) && image_has_text_relocations(module->image))
        return;
    if (!arena_near(space, here))
        error_free(arena_map(space, module ? module->text : here));
    struct scratch_arena *arena = arena_near(space, here);
    if (!arena)
        return;
    size_t index = arena->unused.len ? vec_last(&arena->unused) : arena->slots.len;
    if (!write_slot(space, site, slot_address(arena, index)))
        return;
    if (arena->unused.len)
        arena->slots.items[vec_pop(&arena->unused)] = site;
    else
        vec_push(&arena->slots, site);
    site->slot = slot_address(arena, index);
}

static void mark_free(const struct space *space, remote_addr slot)
{
    remote_addr mark = GUARD_SLOT_FREE;
    error_free(memory_write(&space->memory, slot + GUARD_SLOT_ADDRESS, &mark, sizeof mark));
}

void scratch_release(struct space *space, struct site *site)
{
    struct scratch_arena *arena = arena_of(space, site->slot);
    if (arena) {
        size_t index = slot_index(arena, site->slot);
        mark_free(space, site->slot);
        arena->slots.items[index] = NULL;
        vec_push(&arena->unused, (uint32_t)index);
    }
    site->slot = 0;
}

const struct site *scratch_evacuate(struct thread *thread)
{
    remote_addr pc = arch_pc(&thread->regs);
    const struct scratch_arena *arena = arena_of(thread_space(thread), pc);
    size_t index = arena ? slot_index(arena, pc) : 0;
    const struct site *site = arena && index < arena->slots.len ? arena->slots.items[index] : NULL;
    struct step_plan plan;
    if (!site || !plan_site(site, site->slot, &plan))
        return NULL;
    for (size_t i = 0; i < plan.station_count; i++) {
        const struct step_station *station = &plan.stations[i];
        if (site->slot + station->offset != pc)
            continue;
        /* A site in a stub is on an instruction that does nothing, and its hit has been served. */
        bool is_in_stub = site->stands_for || site->hook == HOOK_STUB;
        arch_set_pc(&thread->regs, is_in_stub ? site->address + site->length : station->pc);
        arch_set_sp(&thread->regs, arch_sp(&thread->regs) + station->pushed);
        thread_store_regs(thread);
        return station->done || is_in_stub ? NULL : site;
    }
    return NULL;
}

static void arena_free(struct scratch_arena *arena)
{
    vec_free(&arena->slots);
    vec_free(&arena->unused);
    free(arena);
}

struct error *scratch_unmap(struct space *space)
{
    while (space->arenas.len) {
        struct injection unmap = {
            .call = {SYS_munmap, vec_last(&space->arenas)->start, GUARD_ARENA_SIZE}};
        TRY(space_syscall(space, NULL, &unmap));
        arena_free(vec_pop(&space->arenas));
    }
    return NULL;
}

void scratch_forget(struct space *space)
{
    vec_foreach(arena, &space->arenas)
        arena_free(*arena);
    vec_free(&space->arenas);
}

void scratch_inherit(struct space *space, const struct space *parent, uint64_t since)
{
    bool doubtful = false;
    vec_foreach(each, &parent->arenas) {
        const struct scratch_arena *from = *each;
        uint64_t magic = GUARD_MAGIC;
        doubtful |= from->change > since;
        if (from->change > since &&
            (!memory_read(&space->memory, from->start, &magic, sizeof magic) ||
             magic != GUARD_MAGIC))
            continue;
        struct scratch_arena *arena = arena_add(space, from->start, from->change);
        for (size_t i = 0; i < from->slots.len; i++) {
            vec_push(&arena->slots, NULL);
            if (!from->slots.items[i])
                vec_push(&arena->unused, (uint32_t)i);
            if (!from->slots.items[i] && parent->changes != since)
                mark_free(space, slot_address(arena, i));
        }
    }
    if (doubtful && space->arenas.len)
        error_free(publish_arenas(space));
}

void scratch_adopt(struct space *space, struct site *site, bool rewrite)
{
    struct scratch_arena *arena = arena_of(space, site->slot);
    if (arena && (!rewrite || write_slot(space, site, site->slot)))
        arena->slots.items[slot_index(arena, site->slot)] = site;
    else
        site->slot = 0;
}

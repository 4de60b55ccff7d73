#include "engine/jump/arenas.h"

#include "engine/jump/recipes.h"
#include "engine/trap/scratch.h"

struct stub *stub_new(remote_addr at, struct bytes bytes)
{
    struct stub *stub = xmalloc(sizeof *stub + bytes.len);
    *stub = (struct stub){.users = 1, .at = at, .bytes = bytes_of(stub + 1, bytes.len)};
    memcpy(stub + 1, bytes.data, bytes.len);
    memcpy(&stub->header, bytes.data, sizeof stub->header);
    return stub;
}

static void stub_release(struct engine *engine, struct stub *stub)
{
    if (--stub->users)
        return;
    vec_foreach(recipe, &stub->recipes)
        recipe_free(engine, *recipe);
    vec_free(&stub->recipes);
    free(stub);
}

size_t stub_overlays(const struct stub *stub, struct overlay out[2])
{
    return arch_window_overlays(stub->header.window, stub->at + STUB_ALIGNMENT, out);
}

static size_t arena_end(const struct stub_arena *arena)
{
    return arena->blocks.len ? vec_last(&arena->blocks).offset + vec_last(&arena->blocks).size
                             : STUB_FIRST_AT;
}

/* The site comes last: until it is there, a tap that needs the tracer would be skipped. */
static struct error *furnish(struct space *space, remote_addr start)
{
    struct stub_arena_header header = {STUB_ARENA_MAGIC, space->jump->beacon,
                                       .tables = space->jump->tables};
    ring_describe(space->engine->jump->ring_size, !space->engine->options.lockless, &header);
    struct bytes routines = arch_stub_routines();
    TRY(memory_write(&space->memory, start, &header, sizeof header));
    TRY(memory_write(&space->memory, start + STUB_ROUTINES_AT, routines.data, routines.len));
    struct site *site;
    TRY(site_get(space, start + arch_stub_stop_offset(), &site));
    site->hook = HOOK_STUB;
    return site_arm(space, site);
}

struct error *arena_for(struct space *space, struct span near, struct stub_arena **out)
{
    struct jump *jump = space->jump;
    vec_foreach(arena, &jump->arenas) {
        *out = arena;
        if (arena_end(arena) + STUB_MAX_SIZE <= STUB_ARENA_SIZE &&
            arena->start + ARCH_REACH >= near.end &&
            arena->start + STUB_ARENA_SIZE <= near.start + ARCH_REACH)
            return NULL;
    }
    remote_addr start;
    TRY(scratch_map_near(space, near, STUB_ARENA_SIZE, &start));
    vec_push(&jump->arenas, (struct stub_arena){.start = start});
    *out = &vec_last(&jump->arenas);
    return furnish(space, start);
}

/* The same stubs come and go as probes rest, so a block is only used again for its own size. */
static size_t find_unused(const struct stub_arena *arena, size_t size)
{
    for (size_t i = arena->unused.len; i-- > 0;)
        if (arena->blocks.items[arena->unused.items[i]].size == size)
            return i;
    return SIZE_MAX;
}

remote_addr arena_place(const struct stub_arena *arena, size_t size)
{
    size_t found = find_unused(arena, size);
    return arena->start + (found == SIZE_MAX
                               ? arena_end(arena)
                               : arena->blocks.items[arena->unused.items[found]].offset);
}

void arena_add(struct stub_arena *arena, struct stub *stub)
{
    struct block block = {stub->at - arena->start, stub->bytes.len, stub, false};
    size_t found = find_unused(arena, block.size);
    if (found == SIZE_MAX) {
        vec_push(&arena->blocks, block);
        return;
    }
    arena->blocks.items[arena->unused.items[found]] = block;
    arena->unused.items[found] = vec_last(&arena->unused);
    arena->unused.len--;
}

struct stub_arena *arenas_find(const struct jump *jump, remote_addr address)
{
    vec_foreach(arena, &jump->arenas)
        if (address - arena->start < STUB_ARENA_SIZE)
            return arena;
    return NULL;
}

static int compare_to_block(const void *key, const void *element)
{
    const struct block *block = element;
    uint64_t offset = *(const uint64_t *)key;
    return offset < block->offset ? -1 : offset >= block->offset + block->size;
}

struct block *arenas_block(const struct jump *jump, remote_addr address)
{
    const struct stub_arena *arena = arenas_find(jump, address);
    if (!arena || !arena->blocks.len)
        return NULL;
    struct block *block = bsearch(&(uint64_t){address - arena->start}, arena->blocks.items,
                                  arena->blocks.len, sizeof *block, compare_to_block);
    return block && block->stub ? block : NULL;
}

void arenas_remove(struct space *space, struct stub *stub)
{
    struct stub_arena *arena = arenas_find(space->jump, stub->at);
    struct block *block = arenas_block(space->jump, stub->at);
    block->stub = NULL;
    vec_push(&arena->unused, (uint32_t)(block - arena->blocks.items));
    stub_release(space->engine, stub);
}

void arenas_inherit(struct jump *jump, const struct jump *parent)
{
    vec_foreach(from, &parent->arenas) {
        struct stub_arena arena = {.start = from->start};
        vec_append(&arena.blocks, &from->blocks);
        vec_append(&arena.unused, &from->unused);
        vec_foreach(block, &arena.blocks)
            if (block->stub)
                block->stub->users++;
        vec_push(&jump->arenas, arena);
    }
}

void arenas_forget(struct engine *engine, struct jump *jump)
{
    vec_foreach(arena, &jump->arenas) {
        vec_foreach(block, &arena->blocks)
            if (block->stub)
                stub_release(engine, block->stub);
        vec_free(&arena->blocks);
        vec_free(&arena->unused);
    }
    vec_free(&jump->arenas);
}

bool jump_holds(const struct space *space, remote_addr address)
{
    return space->jump && arenas_find(space->jump, address);
}

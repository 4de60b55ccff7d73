/* What a killed ptracer leaves: jumps, idle stubs that describe themselves, and shared memory. */
#include "engine/hold.h"
#include "engine/jump/arenas.h"
#include "engine/jump/laying.h"
#include "engine/jump/shared.h"

#include <dirent.h>
#include <sys/syscall.h>

/* It can have died between mapping an arena and writing to it. */
static bool is_arena(const struct space *space, const struct mapping *mapping)
{
    uint64_t magic;
    return mapping->span.end - mapping->span.start == STUB_ARENA_SIZE && !mapping->inode &&
           mapping->executable && !mapping->writable &&
           memory_read(&space->memory, mapping->span.start, &magic, sizeof magic) &&
           (magic == STUB_ARENA_MAGIC || magic == 0);
}

static bool is_shared(const struct mapping *mapping)
{
    return strcmp(mapping->path, SHARED_PATH) == 0;
}

/* A stub that had been replaced is still there, but no jump leads to it. */
static void read_arena(const struct space *space, struct jump *jump, remote_addr start)
{
    struct stub_arena arena = {.start = start};
    AUTO_FREE uint8_t *bytes = xmalloc(STUB_ARENA_SIZE);
    size_t size = memory_read_some(&space->memory, start, bytes, STUB_ARENA_SIZE);
    for (size_t at = STUB_FIRST_AT; at + STUB_ALIGNMENT <= size;) {
        struct stub_header header;
        memcpy(&header, bytes + at, sizeof header);
        if (!header.size || header.size % STUB_ALIGNMENT || header.size > size - at) {
            at += STUB_ALIGNMENT;
            continue;
        }
        struct stub *stub = stub_new(start + at, bytes_of(bytes + at, header.size));
        vec_push(&arena.blocks, (struct block){at, header.size, stub, .is_leaving = true});
        at += header.size;
    }
    vec_push(&jump->arenas, arena);
}

static struct error *lift_jumps(struct space *space, const struct jump *jump)
{
    struct positions positions = {0};
    struct edits edits = {.memory = &space->memory};
    positions_gather(space, jump, &positions);
    vec_foreach(arena, &jump->arenas)
        vec_foreach(block, &arena->blocks)
            laying_erase(&edits, block->stub);
    struct error *err = edits_flush(&edits);
    space->has_old_stubs = err || !positions_move(space, jump, &positions);
    vec_free(&positions);
    return err;
}

/* The descriptor is open only while memory is being mapped, but it can have died just then. */
static void close_descriptors(struct space *space)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/fd", space->memory.tid);
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char link[sizeof SHARED_PATH " (deleted)" + 1] = "";
        struct injection close_it = {.call = {SYS_close, strtoul(entry->d_name, NULL, 10)}};
        if (readlinkat(dirfd(directory), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, SHARED_PATH " (deleted)") == 0)
            error_free(space_syscall(space, NULL, &close_it));
    }
    closedir(directory);
}

static struct error *unmap_all(struct space *space, const struct maps *maps)
{
    TRY(gate_open(&space->memory, &space->layout, &space->gate));
    struct error *err = NULL;
    vec_foreach(mapping, &maps->list)
        if (!err && (is_arena(space, mapping) || is_shared(mapping)))
            err = space_unmap(space, mapping->span);
    close_descriptors(space);
    return error_first(err, gate_close(&space->memory, &space->gate));
}

static struct error *clear(struct space *space, const struct maps *maps, struct jump *jump)
{
    TRY(hold_begin(space, false));
    if (!space->threads.len)
        return NULL;
    vec_foreach(mapping, &maps->list)
        if (is_arena(space, mapping))
            read_arena(space, jump, mapping->span.start);
    TRY(lift_jumps(space, jump));
    if (space->has_old_stubs)
        return NULL;
    shared_deny_rings(space);
    /* Where nothing may be injected, the pages stay. With the jumps gone, they are idle. */
    if (!space->engine->options.no_inject)
        error_free(unmap_all(space, maps));
    return NULL;
}

struct error *jump_clear_leftovers(struct space *space, const struct maps *maps, bool is_suspect)
{
    vec_foreach(mapping, &maps->list)
        is_suspect |= is_arena(space, mapping) || is_shared(mapping);
    if (!is_suspect)
        return NULL;
    struct jump jump = {0};
    struct error *err = clear(space, maps, &jump);
    arenas_forget(space->engine, &jump);
    return err;
}

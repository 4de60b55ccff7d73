/* Patches machine code in the test's own memory, and runs it with a ring. */
#pragma once

#include "check.h"
#include "engine/jump/form.h"
#include "engine/jump/ring.h"

#include <sys/mman.h>

#define CODE(literal) bytes_of(literal, sizeof(literal) - 1)

enum {
    RIG_CODE_AT = 0x40000, /* in the arena, after the stubs */
    RIG_RING_SIZE = 8192,
};

typedef long rig_function(long, long, long);

struct rig {
    uint8_t *arena;
    struct beacon beacon;
    struct ring_reader ring;
    struct buffer stub;
    remote_addr code, stub_at, tables;
};

static inline void *rig_map(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline void rig_use_ring(remote_addr ring)
{
    struct regs regs = {0};
    arch_set_thread_ring(&regs, ring);
    __asm__ volatile("wrgsbase %0" ::"r"(regs.gp.gs_base) : "memory");
}

static inline void rig_open(struct rig *rig)
{
    const int writable = PROT_READ | PROT_WRITE;
    *rig = (struct rig){.arena = rig_map(STUB_ARENA_SIZE, writable | PROT_EXEC)};
    rig->ring = ring_reader_over(rig_map(ring_footprint(RIG_RING_SIZE), writable), RIG_RING_SIZE);
    rig->tables = (uintptr_t)rig_map(sizeof(struct stub_tables), writable);
    rig->code = (uintptr_t)rig->arena + RIG_CODE_AT;
    rig->stub_at = (uintptr_t)rig->arena + STUB_FIRST_AT;
    struct stub_arena_header header = {.beacon = (uintptr_t)&rig->beacon, .tables = rig->tables};
    ring_describe(RIG_RING_SIZE, false, &header);
    memcpy(rig->arena, &header, sizeof header);
    memcpy(rig->arena + STUB_ROUTINES_AT, arch_stub_routines().data, arch_stub_routines().len);
    rig_use_ring((uintptr_t)rig->ring.shared);
}

static inline void rig_close(struct rig *rig)
{
    rig_use_ring(0);
    munmap(rig->arena, STUB_ARENA_SIZE);
    munmap(rig->ring.shared, ring_footprint(RIG_RING_SIZE));
    munmap((void *)rig->tables, sizeof(struct stub_tables));
    buffer_free(&rig->stub);
}

/** Makes all of `code` one window. */
static inline rig_function *rig_patch(struct rig *rig, struct bytes code, const struct tap *taps,
                                      size_t count)
{
    struct stub_request request = {
        .window = {{rig->code, rig->code + code.len}},
        .code = code,
        .taps = taps,
        .tap_count = count,
        .at = rig->stub_at,
        .arena = (uintptr_t)rig->arena,
        .beacon = (uintptr_t)&rig->beacon,
        .ring_size = RIG_RING_SIZE,
    };
    CHECK_OK(arch_stub_emit(&request, &rig->stub));
    memcpy((void *)rig->stub_at, rig->stub.items, rig->stub.len);
    struct overlay overlays[2];
    arch_window_overlays(request.window, rig->stub_at + STUB_ALIGNMENT, overlays);
    memcpy((void *)rig->code, overlays[0].bytes, overlays[0].size);
    return (rig_function *)rig->code;
}

/** The next record; empty if there is none. */
static inline struct bytes rig_take(struct rig *rig, struct record_header *header)
{
    struct gap gap;
    if (!ring_has_more(&rig->ring))
        CHECK(ring_look(&rig->ring, &gap));
    if (!ring_has_more(&rig->ring))
        return (struct bytes){0};
    const uint8_t *record = ring_peek_after(&rig->ring, 0, header);
    CHECK(record);
    rig->ring.tail += header->size;
    ring_release(&rig->ring);
    return bytes_of(record, header->size);
}

/* By their DWARF numbers. */
#define RIG_ARG1                              \
    {                                         \
        READ_REGISTER, .number = 5, .size = 8 \
    }
#define RIG_ARG2                              \
    {                                         \
        READ_REGISTER, .number = 4, .size = 8 \
    }
#define RIG_RESULT                            \
    {                                         \
        READ_REGISTER, .number = 0, .size = 8 \
    }
#define RIG_WORD(read)    \
    {                     \
        read, 0, 8, false \
    }

/* lea (%rdi,%rsi), %rax; ret */
#define RIG_SUM "\x48\x8d\x04\x37\xc3"

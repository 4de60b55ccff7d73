#include "engine/jump/ring.h"

#include "arch/arch.h"
#include "base/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

#define LONGEST_WAIT SECOND

enum {
    OVERRUN = 16 /* a stub moves whole words, and so can touch a little more than its record */
};

uint32_t ring_size_for(uint64_t wanted)
{
    uint32_t size = RING_SIZE_LEAST;
    while (size < wanted)
        size *= 2;
    return size;
}

uint32_t ring_largest_record(uint32_t size)
{
    return size / 4 - OVERRUN;
}

size_t ring_footprint(uint32_t size)
{
    return (RING_DATA + (size_t)size + size / 4 + ARCH_PAGE_SIZE - 1) & -(size_t)ARCH_PAGE_SIZE;
}

void ring_describe(uint32_t size, bool writers_wait, struct stub_arena_header *out)
{
    out->capacity = size - size / 4;
    out->stride = size / 8;
    out->patience = writers_wait ? LONGEST_WAIT / STUB_WAIT_NANOSECONDS : 0;
}

struct ring_reader ring_reader_over(void *memory, uint32_t size)
{
    return (struct ring_reader){memory, size, .largest = ring_largest_record(size)};
}

struct gap ring_gap(struct ring_reader *ring, uint64_t dropped, remote_addr frame)
{
    /* No thread makes this many calls between two looks: the count has been overwritten. */
    const uint64_t absurd = UINT64_C(1) << 40;
    uint64_t entries = dropped - ring->dropped;
    ring->dropped = dropped;
    return (struct gap){entries < absurd ? entries : 0, frame};
}

/* A writer would never find room after a head that is about to wrap. */
static bool is_sound(uint64_t head)
{
    return head % 8 == 0 && head <= INT64_MAX;
}

bool ring_look(struct ring_reader *ring, struct gap *gap)
{
    /* In this order: what was dropped before a head that has not moved is after every record. */
    uint64_t dropped = LOAD(ring->shared->dropped);
    remote_addr frame = LOAD(ring->shared->dropped_frame);
    uint64_t head = LOAD(ring->shared->head);
    *gap = (struct gap){0};
    if (head - ring->tail > ring->size || !is_sound(head))
        return false;
    if (LOAD(ring->shared->tail) != ring->tail)
        ring_release(ring);
    ring->head = head;
    if (!ring_has_more(ring))
        *gap = ring_gap(ring, dropped, frame);
    return true;
}

void ring_release(struct ring_reader *ring)
{
    __atomic_store_n(&ring->shared->tail, ring->tail, __ATOMIC_SEQ_CST);
    if (LOAD(ring->shared->waiting)) {
        STORE(ring->shared->waiting, 0);
        syscall(SYS_futex, &ring->shared->tail, FUTEX_WAKE, 1, NULL, NULL, 0);
    }
}

uint64_t ring_recover(struct ring_reader *ring)
{
    uint64_t head = LOAD(ring->shared->head);
    uint64_t skipped = head - ring->tail;
    if (!is_sound(head))
        STORE(ring->shared->head, head = 0);
    ring->head = ring->tail = head;
    ring->dropped = LOAD(ring->shared->dropped);
    STORE(ring->shared->limit, 0);
    ring_release(ring);
    return skipped && skipped <= ring->size ? skipped / sizeof(struct record_header) + 1 : 1;
}

void ring_forget_pages(struct ring_reader *ring, bool for_good)
{
    struct ring_header *shared = ring->shared;
    if (for_good)
        STORE(shared->wary, RING_WARY_FOR_GOOD);
    else if (LOAD(shared->wary) == RING_WARY_FOR_NOW)
        STORE(shared->wary, 0);
    if (!for_good && !LOAD(shared->has_pages))
        return;
    STORE(shared->has_pages, 0);
    for (size_t i = 0; i < RING_PAGE_COUNT; i++)
        STORE(shared->pages[i], 0);
}

void ring_forget_kept(struct ring_reader *ring, uint64_t key)
{
    for (size_t i = 0; i < COUNT(ring->shared->kept); i++)
        if (LOAD(ring->shared->kept[i].key) == key)
            STORE(ring->shared->kept[i].key, 0);
}

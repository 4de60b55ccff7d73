/*
 * The tracer's end of a ring. The target can write anything there at any time, so each number is
 * read once and checked, and the tracer goes only by its own copy of the tail.
 */
#pragma once

#include "arch/jump_ring.h"
#include "base/bytes.h"

enum {
    RING_SIZE_DEFAULT = 4 << 20,
    RING_SIZE_LEAST = 4 << 10,
};

/** The least size that a ring can have and that is not under `wanted`. */
uint32_t ring_size_for(uint64_t wanted);

/** The most that one record may take. */
uint32_t ring_largest_record(uint32_t size);

/** The memory that a ring takes, in whole pages. */
size_t ring_footprint(uint32_t size);

/** Fills in what stubs need to know of such rings. */
void ring_describe(uint32_t size, bool writers_wait, struct stub_arena_header *out);

struct ring_reader {
    struct ring_header *shared;
    uint32_t size, largest;
    uint64_t tail;
    uint64_t head;    /* at the last look */
    uint64_t dropped; /* entries that have been accounted for */
};

/** The memory must be zeroed. */
struct ring_reader ring_reader_over(void *memory, uint32_t size);

/** Records that were dropped. */
struct gap {
    uint64_t entries;
    remote_addr frame; /* the oldest whose exit was, or 0 */
};

/**
 * Finds how far the writer has come. If no record is waiting, `gap` gets what has been dropped
 * since the last one; the same frame can be given again. False if the ring is damaged.
 */
bool ring_look(struct ring_reader *ring, struct gap *gap);

/** A quick guess at whether ring_look would find anything. */
static inline bool ring_has_news(const struct ring_reader *ring)
{
    const volatile struct ring_header *shared = ring->shared;
    return shared->head != ring->tail || shared->dropped != ring->dropped || shared->dropped_frame;
}

static inline bool ring_has_more(const struct ring_reader *ring)
{
    return ring->tail != ring->head;
}

static inline const volatile struct record_header *ring_at(const struct ring_reader *ring,
                                                           uint32_t offset)
{
    return (const void *)((const uint8_t *)ring->shared + RING_DATA +
                          ((ring->tail + offset) & (ring->size - 1)));
}

/**
 * The record that starts `offset` bytes after the tail, whose header is copied and whose bytes are
 * not. NULL if it is damaged, or not there yet.
 */
static inline const uint8_t *ring_peek_after(const struct ring_reader *ring, uint32_t offset,
                                             struct record_header *out)
{
    const volatile struct record_header *header = ring_at(ring, offset);
    uint32_t size = out->size = header->size;
    out->id = header->id;
    out->ticks = header->ticks;
    out->frame = header->frame;
    bool is_sound = size >= sizeof *out && size % 8 == 0 && size <= ring->largest &&
                    offset + size <= ring->head - ring->tail;
    return is_sound ? (const uint8_t *)header : NULL;
}

/** The same, if it differs from a sound `model` only in its ticks. */
static inline const uint8_t *ring_peek_like(const struct ring_reader *ring, uint32_t offset,
                                            const struct record_header *model, uint64_t *ticks)
{
    const volatile struct record_header *header = ring_at(ring, offset);
    *ticks = header->ticks;
    bool is_like = offset + model->size <= ring->head - ring->tail && header->id == model->id &&
                   header->size == model->size && header->frame == model->frame;
    return is_like ? (const uint8_t *)header : NULL;
}

/** What a gap record says, given the number in it. */
struct gap ring_gap(struct ring_reader *ring, uint64_t dropped, remote_addr frame);

/** Gives the writer the room up to `tail`, and wakes it if it waits for that. */
void ring_release(struct ring_reader *ring);

/** After damage: skips all that is there, and returns an estimate of how many records that was. */
uint64_t ring_recover(struct ring_reader *ring);

/** Makes the writer ask the kernel again which pages it can read: once, or from now on. */
void ring_forget_pages(struct ring_reader *ring, bool for_good);

/** Takes out the `struct kept` with this key, if there is one. */
void ring_forget_kept(struct ring_reader *ring, uint64_t key);

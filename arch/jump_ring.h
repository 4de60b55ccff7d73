/*
 * The memory that stubs and the tracer share. The assembly includes this file for its offsets.
 *
 * A ring has one writer, a thread of the target. It fills a record at `head` and commits it with
 * one store. The tracer sees every signal first and takes the thread back to before an uncommitted
 * record, so a handler that is traced too never meets one.
 *
 * After `head` there is always room for the largest record, so it can be filled before anything is
 * known about its fate. One that starts near the end runs on into slack, and does not wrap.
 */
#pragma once

#define RING_HEAD 0
#define RING_LIMIT 8
#define RING_DROPPED 16
#define RING_DROPPED_FRAME 24
#define RING_NOTED 32
#define RING_GAVE_UP 40
#define RING_WAITED 48
#define RING_TAIL 128
#define RING_WAITING 136
#define RING_WARY 140
#define RING_HAS_PAGES 144
#define RING_PAGES 2048
#define RING_PAGE_COUNT 256
#define RING_DATA 4096

#define RECORD_SIZE 4
#define RECORD_TICKS 8
#define RECORD_FRAME 16
#define RECORD_EXTRA 24
#define RECORD_GAP_SIZE 32

#define BEACON_DOZING 4
#define BEACON_BELL 8

#define STUB_ARENA_MAGIC 0x01706d756a727470 /* "ptrjump\1" */
#define STUB_ARENA_SIZE 0x3fb000            /* an odd size, by which an arena is recognised */
#define STUB_ARENA_BEACON 8
#define STUB_ARENA_TABLES 16
#define STUB_ARENA_CAPACITY 24
#define STUB_ARENA_STRIDE 32
#define STUB_ARENA_PATIENCE 40
#define STUB_ROUTINES_AT 0x100
#define STUB_FIRST_AT 0x1000

#define STUB_WAIT_NANOSECONDS 10000000

#ifndef __ASSEMBLER__

#include "model/address.h"

enum {
    RING_KEPT_BITS = 5,
    RING_KEPT_WORDS = 3,
    RING_REJECTION_SLOTS = 64,
};

/** What an entry leaves for its exit to read through. An exit that does not find it stops. */
struct kept {
    uint64_t key; /* the frame, salted */
    uint64_t words[RING_KEPT_WORDS];
};

/** Entries that sieves have turned away, ever. Taps share slots; `id` is the last one's. */
struct rejections {
    uint32_t id, count;
};

/** The target can write anything into all of this. */
struct ring_header {
    /* The writer's. `head` and `tail` count bytes for ever. */
    uint64_t head;
    uint64_t limit;         /* how far `head` may go before the writer looks at `tail` again */
    uint64_t dropped;       /* entries, ever */
    uint64_t dropped_frame; /* the oldest frame whose exit was dropped since the last gap record */
    uint64_t noted;         /* `dropped` at that record */
    uint64_t gave_up;       /* one more than a `tail` that was waited on in vain */
    uint64_t waited;        /* for room, in ticks, ever */
    uint64_t unused[9];

    uint64_t tail;    /* the tracer's; a futex */
    uint32_t waiting; /* the writer wants a wake-up */

    /*
     * A stub asks the kernel whether a page is readable before it loads from it, and remembers the
     * answer until the tracer forgets it. A thread that a fault would harm is `wary`, and asks
     * each time.
     */
    uint32_t wary;
    uint32_t has_pages;

    struct kept kept[1 << RING_KEPT_BITS];
    struct rejections rejections[RING_REJECTION_SLOTS];
    _Alignas(RING_PAGES) uint64_t pages[RING_PAGE_COUNT];
};

enum {
    RING_WARY_FOR_NOW = 1, /* it blocks the signals of a fault; the writer sets this */
    RING_WARY_FOR_GOOD,
};

/** An entry's goes on with its return address, and a gap's with `dropped`. */
struct record_header {
    uint32_t id; /* the tap's, or 0 for a gap */
    uint32_t size;
    uint64_t ticks;
    remote_addr frame; /* of a gap: `dropped_frame` */
};

/** One page, which the target maps read-only. */
struct beacon {
    uint32_t owner;  /* a robust futex: stubs do nothing once the kernel has marked it */
    uint32_t dozing; /* the tracer wants the bell rung */
    uint32_t bell;   /* a futex */
};

/** What stubs keep for themselves, private to an address space. */
enum {
    STUB_MARK_BITS = 11,
    STUB_CALLER_BITS = 15,
    STUB_CALLER_WAYS = 4,
};

struct mark {
    uint64_t frame;     /* salted if a sieve turned its entry away, and else the complement */
    uint32_t uncounted; /* rejections that no ring has been told of */
    uint32_t open; /* accepted calls of taps that `can_reenter`; too high if one lost its mark */
};

struct stub_tables {
    struct mark marks[1 << STUB_MARK_BITS];
    uint64_t callers[(1 << STUB_CALLER_BITS) + STUB_CALLER_WAYS]; /* return addresses with a tap */
};

/** The start of an arena of stubs, which is read-only and executable. */
struct stub_arena_header {
    uint64_t magic;
    remote_addr beacon, tables;
    uint64_t capacity; /* bytes that a ring can hold, less the largest record */
    uint64_t stride;   /* bytes between two looks at `tail` */
    uint64_t patience; /* how many times a writer waits for room */
};

#endif

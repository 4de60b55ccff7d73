/*
 * A queue of blocks, dropped whole from the old end. A snapshot takes the blocks and copies none.
 */
#include "session/ring.h"

#include "formats/store/writer.h"
#include "model/event_copy.h"

enum {
    BLOCKS = 32, /* so a full ring holds at least 31/32 of its size */
    MAX_BLOCK_SIZE = 256 << 10,
};

enum payload {
    PAYLOAD_VALUES, /* nearly every event: the record says the rest */
    PAYLOAD_EVENT,  /* a struct event, and what that borrows */
    PAYLOAD_THREAD, /* a struct known_thread */
};

struct record {
    uint32_t size; /* of the payload, which is padded to a word */
    int32_t pid, tid;
    uint32_t depth : 24, kind : 4, how : 2, holds : 2;
    uint64_t track, ts, dur;
    const struct definition *definition;
    uint64_t payload[];
};

enum {
    RECORD_MAX_DEPTH = (1 << 24) - 1
};

struct block {
    struct block *next;
    size_t used, size;
    struct ring_totals totals;
    uint64_t records[];
};

/* A call whose enter has been passed and whose exit has not. */
struct open_call {
    uint64_t track, ts;
    const struct record *record; /* in the block at hand, until there is a copy */
    struct event *copy;
};

struct open_calls {
    struct open_call *items;
    size_t len, cap;
};

struct ring {
    uint64_t size, held;
    struct block *oldest, *newest;
    struct open_calls open;  /* before the oldest block */
    uint64_t added, removed; /* blocks */
};

struct tape {
    uint64_t size;
    struct open_calls before, after;
    struct block *blocks;
    uint64_t start_ts, end_ts;
    struct ring_totals totals;
};

static size_t record_size(size_t payload)
{
    return sizeof(struct record) + ((payload + 7) & ~(size_t)7);
}

#define block_foreach(record, block)                                            \
    for (const struct record *record = (const void *)(block)->records;          \
         (const char *)record < (const char *)(block)->records + (block)->used; \
         record = (const void *)((const char *)record + record_size(record->size)))

static struct event record_event(const struct record *record)
{
    if (record->holds == PAYLOAD_EVENT)
        return *(const struct event *)record->payload;
    return (struct event){
        .kind = record->kind,
        .how = record->how,
        .pid = record->pid,
        .tid = record->tid,
        .track = record->track,
        .ts = record->ts,
        .dur = record->dur,
        .depth = record->depth,
        .definition = record->definition,
        .values = bytes_of(record->payload, record->size),
    };
}

static struct event *event_clone(struct event event)
{
    struct event *copy = xmalloc(sizeof event + event_borrowed_size(&event));
    *copy = event;
    event_stow(copy, copy + 1);
    return copy;
}

static void open_calls_free(struct open_calls *calls)
{
    vec_foreach(call, calls)
        free(call->copy);
    vec_free(calls);
}

static void open_calls_copy(const struct open_calls *calls, struct open_calls *out)
{
    vec_foreach(call, calls)
        vec_push(out, (struct open_call){call->track, call->ts, NULL, event_clone(*call->copy)});
}

static void open_calls_close(struct open_calls *calls, const struct record *exit)
{
    for (size_t i = calls->len; i-- > 0;) {
        if (calls->items[i].track == exit->track && calls->items[i].ts == exit->ts - exit->dur) {
            free(calls->items[i].copy);
            vec_remove(calls, i);
            return;
        }
    }
}

/* Brings `calls` from the start of the block to its end. Returns its earliest time. */
static uint64_t open_calls_pass(struct open_calls *calls, const struct block *block)
{
    uint64_t earliest = UINT64_MAX;
    block_foreach(record, block)
    {
        if (record->holds == PAYLOAD_THREAD)
            continue;
        earliest = record->ts < earliest ? record->ts : earliest;
        if (record->kind == EVENT_ENTER)
            vec_push(calls, (struct open_call){record->track, record->ts, record, NULL});
        else if (record->kind == EVENT_EXIT)
            open_calls_close(calls, record);
    }
    for (size_t i = calls->len; i-- > 0 && !calls->items[i].copy;)
        calls->items[i].copy = event_clone(record_event(calls->items[i].record));
    return earliest;
}

struct ring *ring_new(uint64_t size)
{
    struct ring *ring = NEW(struct ring);
    ring->size = size;
    return ring;
}

static struct block *block_free(struct block *block)
{
    struct block *next = block->next;
    free(block);
    return next;
}

void ring_free(struct ring *ring)
{
    while (ring->oldest)
        ring->oldest = block_free(ring->oldest);
    open_calls_free(&ring->open);
    free(ring);
}

void ring_resize(struct ring *ring, uint64_t size)
{
    ring->size = size;
}

static void ring_grow(struct ring *ring, size_t need)
{
    size_t size = ring->size / BLOCKS < MAX_BLOCK_SIZE ? ring->size / BLOCKS : MAX_BLOCK_SIZE;
    size = size > need ? size : need;
    while (ring->oldest && ring->held + size > ring->size) {
        open_calls_pass(&ring->open, ring->oldest);
        ring->held -= ring->oldest->size;
        ring->oldest = block_free(ring->oldest);
        ring->removed++;
    }
    struct block *block = xmalloc(sizeof *block + size);
    *block = (struct block){.size = size};
    *(ring->oldest ? &ring->newest->next : &ring->oldest) = block;
    ring->newest = block;
    ring->held += size;
    ring->added++;
}

static struct record *ring_reserve(struct ring *ring, size_t payload)
{
    size_t size = record_size(payload);
    if (!ring->newest || ring->newest->size - ring->newest->used < size)
        ring_grow(ring, size);
    struct block *block = ring->newest;
    block->used += size;
    return (struct record *)((char *)block->records + block->used - size);
}

void ring_add(struct ring *ring, const struct event *event)
{
    bool is_plain =
        event->kind <= EVENT_INLINE && !event->frame_count && event->depth <= RECORD_MAX_DEPTH;
    size_t size = is_plain ? event->values.len : sizeof *event + event_borrowed_size(event);
    struct record *record = ring_reserve(ring, size);
    *record = (struct record){
        .size = (uint32_t)size,
        .pid = event->pid,
        .tid = event->tid,
        .depth = event->depth,
        .kind = event->kind,
        .how = event->how,
        .holds = is_plain ? PAYLOAD_VALUES : PAYLOAD_EVENT,
        .track = event->track,
        .ts = event->ts,
        .dur = event->dur,
        .definition = event->definition,
    };
    ring->newest->totals.events++;
    if (!is_plain) {
        struct event *copy = memcpy(record->payload, event, sizeof *event);
        event_stow(copy, copy + 1);
        ring->newest->totals.lost += event->kind == EVENT_LOST ? event->count : 0;
    } else if (size) {
        memcpy(record->payload, event->values.data, size);
    }
}

void ring_add_thread(struct ring *ring, const struct known_thread *thread)
{
    struct record *record = ring_reserve(ring, sizeof *thread);
    *record = (struct record){.size = sizeof *thread, .holds = PAYLOAD_THREAD};
    memcpy(record->payload, thread, sizeof *thread);
}

uint64_t ring_position(const struct ring *ring)
{
    return ring->added;
}

bool ring_has_passed(const struct ring *ring, uint64_t position)
{
    return ring->removed >= position;
}

struct ring_totals ring_totals(const struct ring *ring)
{
    struct ring_totals totals = {ring->open.len, 0};
    for (const struct block *block = ring->oldest; block; block = block->next) {
        totals.events += block->totals.events;
        totals.lost += block->totals.lost;
    }
    return totals;
}

struct tape *ring_take(struct ring *ring, uint64_t ts)
{
    struct tape *tape = NEW(struct tape);
    tape->start_ts = tape->end_ts = ts;
    tape->totals = ring_totals(ring);
    open_calls_copy(&ring->open, &tape->before);
    vec_foreach(call, &ring->open)
        tape->start_ts = call->ts < tape->start_ts ? call->ts : tape->start_ts;
    for (const struct block *block = ring->oldest; block; block = block->next) {
        uint64_t earliest = open_calls_pass(&ring->open, block);
        tape->start_ts = earliest < tape->start_ts ? earliest : tape->start_ts;
    }
    open_calls_copy(&ring->open, &tape->after);
    tape->totals.events += tape->after.len;

    tape->blocks = TAKE(ring->oldest);
    ring->newest = NULL;
    tape->size = ring->held;
    ring->held = 0;
    ring->removed = ring->added;
    return tape;
}

struct ring_totals tape_totals(const struct tape *tape)
{
    return tape->totals;
}

uint64_t tape_size(const struct tape *tape)
{
    return tape->size;
}

static void block_play(const struct block *block, struct store *store)
{
    block_foreach(record, block)
    {
        if (record->holds == PAYLOAD_THREAD) {
            const struct known_thread *thread = (const void *)record->payload;
            store_note_thread(store, thread->pid, thread->tid, thread->name);
        } else {
            struct event event = record_event(record);
            store_write(store, &event);
        }
    }
}

void tape_play(struct tape *tape, struct store *store)
{
    store_set_start(store, tape->start_ts);
    vec_foreach(call, &tape->before)
        store_write(store, call->copy);
    for (struct block *block = tape->blocks; block; block = block_free(block))
        block_play(block, store);
    for (size_t i = tape->after.len; i-- > 0;) {
        const struct event *enter = tape->after.items[i].copy;
        store_write(store, &(struct event){EVENT_EXIT, EXIT_CUT, enter->pid, enter->tid,
                                           enter->track, tape->end_ts, tape->end_ts - enter->ts,
                                           enter->depth, .definition = enter->definition});
    }
    open_calls_free(&tape->before);
    open_calls_free(&tape->after);
    free(tape);
}

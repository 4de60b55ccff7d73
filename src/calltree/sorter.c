/* Each strand is in order already, so this is a merge of queues, with a heap of their heads. */
#include "calltree/sorter.h"

#include "base/map.h"
#include "model/event_copy.h"

enum {
    BLOCK_LEAST = 256,
    BLOCK_MOST = 32 << 10,
};

/** What the event points to follows it. */
struct record {
    struct event event;
    uint64_t arrival;
    size_t size;
};

struct block {
    struct block *next;
    size_t read, written, size;
    _Alignas(struct record) uint8_t bytes[];
};

struct strand {
    uint64_t key;
    struct block *first, *last;
};

struct head {
    uint64_t ts, arrival;
    struct strand *strand;
};

struct sorter {
    event_sink *sink;
    void *context;
    struct map strands; /* those that hold something */
    VEC(struct head) heap;
    uint64_t arrivals;
    size_t held;
};

struct sorter *sorter_new(event_sink *sink, void *context)
{
    struct sorter *sorter = NEW(struct sorter);
    sorter->sink = sink;
    sorter->context = context;
    return sorter;
}

static bool is_before(const struct head *one, const struct head *other)
{
    return one->ts != other->ts ? one->ts < other->ts : one->arrival < other->arrival;
}

static void heap_add(struct sorter *sorter, struct head head)
{
    size_t at = sorter->heap.len;
    vec_push(&sorter->heap, head);
    for (; at && is_before(&head, &sorter->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        sorter->heap.items[at] = sorter->heap.items[(at - 1) / 2];
    sorter->heap.items[at] = head;
}

static void heap_replace_top(struct sorter *sorter, struct head head)
{
    struct head *heap = sorter->heap.items;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < sorter->heap.len; at = child) {
        child += child + 1 < sorter->heap.len && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &head))
            break;
        heap[at] = heap[child];
    }
    heap[at] = head;
}

static struct record *strand_extend(struct sorter *sorter, struct strand *strand, size_t size)
{
    struct block *last = strand->last;
    if (!last || last->size - last->written < size) {
        size_t room = !last ? BLOCK_LEAST : last->size < BLOCK_MOST ? last->size * 2 : BLOCK_MOST;
        room = room > size ? room : size;
        struct block *block = xmalloc(sizeof *block + room);
        *block = (struct block){.size = room};
        *(last ? &last->next : &strand->first) = block;
        strand->last = last = block;
        sorter->held += room;
    }
    last->written += size;
    return (struct record *)(last->bytes + last->written - size);
}

static void send_first(struct sorter *sorter)
{
    struct strand *strand = sorter->heap.items[0].strand;
    struct block *block = strand->first;
    const struct record *record = (struct record *)(block->bytes + block->read);
    sorter->sink(sorter->context, &record->event);

    block->read += record->size;
    if (block->read == block->written) {
        strand->first = block->next;
        sorter->held -= block->size;
        free(block);
    }
    if (strand->first) {
        record = (struct record *)(strand->first->bytes + strand->first->read);
        heap_replace_top(sorter, (struct head){record->event.ts, record->arrival, strand});
    } else {
        free(map_remove(&sorter->strands, strand->key));
        heap_replace_top(sorter, vec_pop(&sorter->heap));
    }
}

void sorter_add(struct sorter *sorter, uint64_t key, const struct event *event)
{
    struct strand *strand = map_get(&sorter->strands, key);
    if (!strand) {
        strand = NEW(struct strand);
        strand->key = key;
        map_put(&sorter->strands, key, strand);
        heap_add(sorter, (struct head){event->ts, sorter->arrivals, strand});
    }
    size_t size = sizeof(struct record) + (event_borrowed_size(event) + 7) / 8 * 8;
    struct record *record = strand_extend(sorter, strand, size);
    *record = (struct record){*event, sorter->arrivals++, size};
    event_stow(&record->event, record + 1);
    while (sorter->held > SORTER_MAX_HELD)
        send_first(sorter);
}

void sorter_release(struct sorter *sorter, uint64_t ts)
{
    while (sorter->heap.len && sorter->heap.items[0].ts <= ts)
        send_first(sorter);
}

bool sorter_is_empty(const struct sorter *sorter)
{
    return !sorter->heap.len;
}

void sorter_free(struct sorter *sorter)
{
    vec_foreach(head, &sorter->heap) {
        for (struct block *block; (block = head->strand->first); free(block))
            head->strand->first = block->next;
        free(head->strand);
    }
    vec_free(&sorter->heap);
    map_free(&sorter->strands);
    free(sorter);
}

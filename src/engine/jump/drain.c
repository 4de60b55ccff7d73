/* Draining. Rings are merged by time: a coroutine can enter on one thread and leave on another. */
#include "base/clock.h"
#include "engine/jump/records.h"
#include "engine/jump/tolls.h"

/* With a tick to follow, that makes about 100 ms. */
#define PAGE_MEMORY (80 * MILLISECOND)

static void sift_down(struct lane **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->next.ticks < heap[child]->next.ticks;
        if (heap[at]->next.ticks <= heap[child]->next.ticks)
            return;
        struct lane *lane = heap[at];
        heap[at] = heap[child];
        heap[child] = lane;
    }
}

static void merge(struct drain *drain, struct lane **heap, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (count) {
        uint64_t until = drain->timebase.newest.ticks;
        for (size_t child = 1; child < count && child < 3; child++)
            until = heap[child]->next.ticks < until ? heap[child]->next.ticks : until;
        if (!records_take(drain, heap[0], until)) {
            ring_release(&heap[0]->ring);
            heap[0] = heap[--count];
        }
        sift_down(heap, count, 0);
    }
}

static bool has_news(const struct jump *jump)
{
    vec_foreach(lane, &jump->lanes)
        if (ring_has_news(&(*lane)->ring))
            return true;
    return false;
}

/*
 * The clock is read before the heads, and only older records are taken: so whatever happened before
 * one of them, on any thread, is there too.
 */
void jump_drain(struct space *space, struct thread *stopped)
{
    struct jump *jump = space->jump;
    if (!jump || jump->is_silent || !has_news(jump))
        return;
    struct jump_engine *jumps = space->engine->jump;
    space->engine->has_drained = true;
    timebase_advance(&jumps->timebase, instant_now());
    struct drain drain = {
        .engine = space->engine,
        .jump = jump,
        .timebase = jumps->timebase,
        .scene = {.tid = space->memory.tid, .memory = &space->memory, .layout = &space->layout},
    };
    jumps->heap.len = 0;
    vec_foreach(each, &jump->lanes) {
        struct lane *lane = *each;
        struct gap gap;
        lane->is_still = lane->thread == stopped || lane->thread->held;
        if (!ring_look(&lane->ring, &gap))
            records_recover(&drain, lane);
        jumps->is_busy |= lane->ring.head - lane->ring.tail >= lane->ring.size / 8;
        if (records_advance(&drain, lane))
            vec_push(&jumps->heap, lane);
    }
    merge(&drain, jumps->heap.items, jumps->heap.len);

    /* What was dropped after the last record has no record of its own yet. */
    vec_foreach(each, &jump->lanes) {
        struct gap gap;
        if (ring_look(&(*each)->ring, &gap) && (gap.entries || gap.frame))
            records_take_gap(&drain, *each, gap);
    }
}

void jump_drain_all(struct engine *engine)
{
    for (size_t i = 0; engine->jump && i < engine->spaces.len; i++)
        jump_drain(engine->spaces.items[i], NULL);
}

bool jump_poll(struct engine *engine, bool is_tick)
{
    struct jump_engine *jumps = engine->jump;
    if (!jumps || !(is_tick || jumps->is_busy || jumps->keepers.was_rung))
        return false;
    jumps->keepers.was_rung = jumps->is_busy = false;
    jump_drain_all(engine);
    for (size_t i = 0; is_tick && i < engine->spaces.len; i++)
        tolls_collect(engine->spaces.items[i]);
    vec_foreach(keeper, &jumps->keepers.all)
        keeper_listen(*keeper, !jumps->is_busy);
    if (is_tick && clock_now() - jumps->forgot_at >= PAGE_MEMORY) {
        jumps->forgot_at = clock_now();
        vec_foreach(space, &engine->spaces)
            for (size_t i = 0; (*space)->jump && i < (*space)->jump->lanes.len; i++)
                ring_forget_pages(&(*space)->jump->lanes.items[i]->ring, false);
    }
    return jumps->is_busy;
}

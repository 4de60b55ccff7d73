/*
 * From records to events. The rings of a space are merged by time, because a coroutine can enter a
 * call on one thread and leave it on another.
 */
#include "capture/capture.h"
#include "engine/calls.h"
#include "engine/family.h"
#include "engine/jump/form.h"
#include "engine/jump/state.h"
#include "engine/overhead.h"

enum {
    TICKS_PER_FORGETTING = 4
};

/* How far one processor's counter is allowed to be ahead of another's. */
#define MOST_SKEW UINT64_C(1000000)

struct drain {
    struct space *space;
    struct engine *engine;
    struct jump *jump;
    struct jump_engine *jumps;
    struct scene scene;
};

/* A record can be committed after later ones were drained, and then takes their time. */
static uint64_t time_of(struct drain *drain, uint64_t ticks)
{
    const struct timebase *timebase = &drain->jumps->timebase;
    uint64_t ts = timebase_convert(timebase, ticks);
    if (ts > drain->jump->latest && ts <= timebase->newest.nanoseconds)
        drain->jump->latest = ts;
    return drain->jump->latest;
}

static bool find_inputs(struct drain *drain, const struct form *form, struct bytes record,
                        const struct portion *portion)
{
    vec_reserve(&drain->jumps->inputs, form->count);
    drain->scene.bias = portion->use.bias;
    return form_inputs(form, record, portion->at, drain->jumps->inputs.items);
}

/* The probe that has replaced a removed one is a trap for a moment, and has seen the call first. */
static bool is_superseded(const struct arrival *arrival, const struct use *use)
{
    const struct call *call = map_get(&arrival->thread->process->calls, arrival->place.key);
    while (call && call->probe->request.channel != use->probe->request.channel)
        call = call->older;
    return thread_space(arrival->thread)->jump->is_stale || (call && call->site == arrival->site);
}

static bool take_entry(struct drain *drain, const struct lane *lane, const struct recipe *recipe,
                       uint64_t ts)
{
    struct engine *engine = drain->engine;
    struct bytes record = bytes_of(lane->record, lane->next.size);
    struct arrival arrival = {.thread = lane->thread, .site = recipe->address, .ts = ts};
    if (record.len < tap_header_size(TAP_ENTRY))
        return false;
    memcpy(&arrival.return_address, record.data + RECORD_EXTRA, sizeof(remote_addr));
    arrival.place = track_place(lane->thread, lane->next.frame);
    calls_arrive(&arrival);
    for (size_t i = 0; i < recipe->count; i++) {
        const struct use *use = &recipe->portions[i].use;
        struct probe *probe = use->probe;
        overhead_charge(engine, probe, lane->thread, OVERHEAD_OF_RECORD, 1);
        if ((use->callers.end && !span_holds(use->callers, arrival.return_address)) ||
            (probe->removed && is_superseded(&arrival, use)) || calls_continue(&arrival, use))
            continue;
        struct event event = {0};
        engine->saved.len = 0;
        if (!find_inputs(drain, &probe->logging->entry, record, &recipe->portions[i]))
            return false;
        if (probe->request.plan)
            capture_entry_logged(engine->capture, probe->request.plan, &drain->scene,
                                 drain->jumps->inputs.items, &engine->saved, &event);
        call_open(&arrival, use, buffer_bytes(&engine->saved), &event)->is_logged = true;
    }
    return true;
}

static const struct portion *portion_for(const struct recipe *recipe, const struct call *call)
{
    for (size_t i = 0; i < recipe->count; i++)
        if (recipe->portions[i].use.probe == call->probe)
            return &recipe->portions[i];
    return NULL;
}

/* A tail caller in the same frame is not this tap's: the record at its return address follows. */
static bool take_exit(struct drain *drain, const struct lane *lane, const struct recipe *recipe,
                      uint64_t ts)
{
    struct thread *thread = lane->thread;
    struct process *process = thread->process;
    for (struct call *call; (call = map_get(&process->calls, lane->next.frame));) {
        const struct portion *portion = call->is_resolver ? NULL : portion_for(recipe, call);
        remote_addr to = recipe->kind == TAP_RETURNED ? recipe->address : call->return_address;
        if (!portion || !calls_returning(thread, lane->next.frame, to, ts))
            break;
        struct probe *probe = call->probe;
        struct event event = {.how = EXIT_RETURN, .ts = ts > call->ts ? ts : call->ts};
        if (!find_inputs(drain, &probe->logging->exit, bytes_of(lane->record, lane->next.size),
                         portion))
            return false;
        if (probe->request.plan)
            capture_exit_logged(drain->engine->capture, probe->request.plan, &drain->scene,
                                drain->jumps->inputs.items, bytes_of(call->saved, call->saved_size),
                                &event);
        overhead_charge(drain->engine, probe, thread, OVERHEAD_OF_RECORD, 0);
        bool is_last = !call->older;
        call_close(process, thread, call, &event);
        if (is_last)
            break;
    }
    return true;
}

static uint64_t cut_track(struct thread *thread, const struct track *track, remote_addr frame,
                          uint64_t ts)
{
    uint64_t count = 0;
    for (struct call *call = track->top, *below; call; call = below) {
        below = call->below;
        if (!call->is_logged || (call->place.height > frame && !call->place.alternate))
            continue;
        struct event event = {.how = EXIT_CUT, .ts = ts > call->ts ? ts : call->ts};
        call_close(thread->process, thread, call, &event);
        count++;
    }
    return count;
}

/*
 * A call whose entry was dropped has lost both events. One whose exit may have been is cut, lest a
 * later exit in the same frame be taken for its own.
 */
static void take_gap(struct drain *drain, struct thread *thread, struct gap gap, uint64_t ts)
{
    struct event event = {.kind = EVENT_LOST,
                          .pid = thread->process->pid,
                          .tid = thread->tid,
                          .track = thread->track.id,
                          .ts = ts,
                          .count = 2 * gap.entries};
    if (gap.frame) {
        event.count += cut_track(thread, &thread->track, gap.frame, ts);
        vec_foreach(region, &thread->process->regions)
            event.count += cut_track(thread, *region, UINT64_MAX, ts);
    }
    if (event.count && !thread->named)
        thread_report_name(thread);
    const struct engine_listener *listener = &drain->engine->listener;
    for (size_t i = 0; event.count && i < drain->jump->speakers.len; i++) {
        struct event copy = event;
        listener->hit(listener->context, drain->jump->speakers.items[i]->request.owner, &copy);
    }
}

static bool take(struct drain *drain, struct lane *lane)
{
    const struct record_header *header = &lane->next;
    uint64_t ts = time_of(drain, header->ticks);
    if (!header->id && header->size == RECORD_GAP_SIZE) {
        uint64_t dropped;
        memcpy(&dropped, lane->record + RECORD_EXTRA, sizeof dropped);
        take_gap(drain, lane->thread, ring_gap(&lane->ring, dropped, header->frame), ts);
        return true;
    }
    const struct recipe *recipe =
        header->id < drain->jumps->recipes.len ? drain->jumps->recipes.items[header->id] : NULL;
    if (!recipe)
        return false;
    return recipe->kind == TAP_ENTRY ? take_entry(drain, lane, recipe, ts)
                                     : take_exit(drain, lane, recipe, ts);
}

/* What a thread does from now on is logged after this, so the time is safe for the thread. */
static uint64_t time_of_stillness(struct drain *drain)
{
    return time_of(drain, drain->jumps->timebase.newest.ticks);
}

static void recover(struct drain *drain, struct lane *lane)
{
    struct gap gap = {(ring_recover(&lane->ring) + 1) / 2, UINT64_MAX};
    take_gap(drain, lane->thread, gap, time_of_stillness(drain));
}

/* Reads the lane's next record. False if it has none from before the drain began. */
static bool advance(struct drain *drain, struct lane *lane)
{
    if (!ring_has_more(&lane->ring))
        return false;
    uint64_t horizon = drain->jumps->timebase.newest.ticks;
    lane->record = ring_peek(&lane->ring, &lane->next);
    if (lane->record && lane->next.ticks <= horizon)
        return true;
    if (!lane->record || lane->next.ticks > arch_ticks() + MOST_SKEW) {
        recover(drain, lane);
        return false;
    }
    lane->next.ticks = horizon;
    return lane->is_still;
}

/* Takes records up to the time `until`. Returns whether another is ready. */
static bool run(struct drain *drain, struct lane *lane, uint64_t until)
{
    struct ring_reader *ring = &lane->ring;
    do {
        if (!take(drain, lane)) {
            recover(drain, lane);
            return false;
        }
        uint64_t before = ring->tail;
        ring->tail += lane->next.size;
        if ((before ^ ring->tail) >= ring->size / 4)
            ring_release(ring);
        if (!advance(drain, lane))
            return false;
    } while (lane->next.ticks <= until);
    return true;
}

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
        uint64_t until = UINT64_MAX;
        for (size_t child = 1; child < count && child < 3; child++)
            until = heap[child]->next.ticks < until ? heap[child]->next.ticks : until;
        if (!run(drain, heap[0], until)) {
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
    struct drain drain = {
        space,
        space->engine,
        jump,
        jumps,
        {.tid = space->memory.tid, .memory = &space->memory, .layout = &space->layout}};
    timebase_advance(&jumps->timebase, instant_now());
    jumps->heap.len = 0;
    vec_foreach(each, &jump->lanes) {
        struct lane *lane = *each;
        struct gap gap;
        lane->is_still = lane->thread == stopped || lane->thread->held;
        if (!ring_look(&lane->ring, &gap))
            recover(&drain, lane);
        jumps->is_busy |= lane->ring.head - lane->ring.tail >= lane->ring.size / 8;
        if (advance(&drain, lane))
            vec_push(&jumps->heap, lane);
    }
    merge(&drain, jumps->heap.items, jumps->heap.len);

    /* What was dropped after the last record has no record of its own yet. */
    vec_foreach(each, &jump->lanes) {
        struct gap gap;
        if (ring_look(&(*each)->ring, &gap) && (gap.entries || gap.frame))
            take_gap(&drain, (*each)->thread, gap, time_of_stillness(&drain));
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
    vec_foreach(keeper, &jumps->keepers.all)
        keeper_listen(*keeper, !jumps->is_busy);
    if (is_tick && ++jumps->ticks % TICKS_PER_FORGETTING == 0)
        vec_foreach(space, &engine->spaces)
            for (size_t i = 0; (*space)->jump && i < (*space)->jump->lanes.len; i++)
                ring_forget_pages(&(*space)->jump->lanes.items[i]->ring, false);
    return jumps->is_busy;
}

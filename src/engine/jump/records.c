#include "engine/jump/records.h"

#include "capture/capture.h"
#include "engine/calls.h"
#include "engine/family.h"
#include "engine/jump/posts.h"
#include "engine/jump/recipes.h"
#include "engine/overhead.h"

enum {
    READ_AHEAD = 1024 /* the records are in another processor's cache */
};

/* How far one processor's counter is allowed to be ahead of another's. */
#define MOST_SKEW UINT64_C(1000000)

/* A record can be committed after later ones were drained, and then takes their time. */
static inline uint64_t time_after(const struct timebase *timebase, uint64_t ticks, uint64_t latest)
{
    uint64_t ts = timebase_convert(timebase, ticks);
    return ts > latest && ts <= timebase->newest.nanoseconds ? ts : latest;
}

static inline uint64_t time_of(struct drain *drain, uint64_t ticks)
{
    return drain->jump->latest = time_after(&drain->timebase, ticks, drain->jump->latest);
}

static inline struct bytes record_of(const struct lane *lane)
{
    return bytes_of(lane->record, lane->next.size);
}

/* Sets the event's values, for an exit of `call` or, if that is NULL, for an entry. */
static inline bool find_values(struct drain *drain, struct bytes record,
                               const struct portion *portion, const struct call *call)
{
    struct engine *engine = drain->engine;
    const struct probe *probe = portion->use.probe;
    const struct form *form = call ? &probe->logging->exit : &probe->logging->entry;
    engine->saved.len = 0;
    if (portion->at + form->size > record.len)
        return false;
    if (probe->logging->is_plain) {
        drain->event.values =
            form_plain_values(call ? &probe->logging->plain_exit : &probe->logging->plain_entry,
                              record.data + portion->at, drain->values);
        return true;
    }
    vec_reserve(&engine->jump->inputs, form->count);
    struct bytes *inputs = engine->jump->inputs.items;
    if (!form_inputs(form, record, portion->at, inputs))
        return false;
    drain->scene.bias = portion->use.bias;
    if (call)
        capture_exit_logged(engine->capture, probe->request.plan, &drain->scene, inputs,
                            bytes_of(call->saved, call->saved_size), &drain->event);
    else
        capture_entry_logged(engine->capture, probe->request.plan, &drain->scene, inputs,
                             &engine->saved, &drain->event);
    return true;
}

static inline const struct portion *portion_for(const struct recipe *recipe,
                                                const struct probe *probe)
{
    for (size_t i = 0; i < recipe->count; i++)
        if (recipe->portions[i].use.probe == probe)
            return &recipe->portions[i];
    return NULL;
}

/* The probe that has replaced a removed one is a trap for a moment, and has seen the call first. */
static bool is_superseded(const struct arrival *arrival, const struct use *use)
{
    const struct call *call = map_get(&arrival->thread->process->calls, arrival->place.key);
    while (call && call->probe->request.channel != use->probe->request.channel)
        call = call->older;
    return thread_space(arrival->thread)->jump->is_stale || (call && call->site == arrival->site);
}

static inline void pass_record(struct ring_reader *ring, uint32_t size)
{
    uint64_t before = ring->tail;
    ring->tail += size;
    if ((before ^ ring->tail) >= ring->size / 4)
        ring_release(ring);
}

/* A call whose exit is the next record, as it first appears. */
struct leaf {
    struct record_header in, out;
    const uint8_t *in_record, *out_record;
    uint32_t in_at, out_at; /* of the sections */
};

static bool find_leaf(const struct drain *drain, const struct lane *lane,
                      const struct portion *entry, uint64_t until, struct leaf *leaf)
{
    const struct logging *logging = entry->use.probe->logging;
    leaf->out_record = ring_peek_after(&lane->ring, lane->next.size, &leaf->out);
    if (!leaf->out_record || leaf->out.frame != lane->next.frame || leaf->out.ticks > until)
        return false;
    const struct recipe *recipe = recipe_find(drain->engine->jump, leaf->out.id);
    const struct portion *exit = recipe ? portion_for(recipe, entry->use.probe) : NULL;
    if (!exit || recipe->kind == TAP_ENTRY)
        return false;
    leaf->in = lane->next;
    leaf->in_record = lane->record;
    leaf->in_at = entry->at;
    leaf->out_at = exit->at;
    return entry->at + logging->entry.size <= leaf->in.size &&
           exit->at + logging->exit.size <= leaf->out.size &&
           !map_get(&lane->thread->process->calls, leaf->in.frame);
}

/* Gathers the leaf and those like it that follow, and leaves the lane on the last one's exit. */
static size_t gather_leaves(struct drain *drain, struct lane *lane, const struct logging *logging,
                            struct leaf leaf, uint64_t until)
{
    /* Copies, so that the compiler can keep them in registers across stores of bytes. */
    const struct timebase timebase = drain->timebase;
    const struct plain_form entry = logging->plain_entry, exit = logging->plain_exit;
    struct ring_reader ring = lane->ring;
    struct series_room *room = &drain->engine->jump->series;
    uint8_t *enters = room->values[0], *exits = room->values[1];
    uint64_t latest = drain->jump->latest;
    size_t count = 0;
    for (;;) {
        room->times[2 * count] = latest = time_after(&timebase, leaf.in.ticks, latest);
        room->times[2 * count + 1] = latest = time_after(&timebase, leaf.out.ticks, latest);
        enters += form_plain_values(&entry, leaf.in_record + leaf.in_at, enters).len;
        exits += form_plain_values(&exit, leaf.out_record + leaf.out_at, exits).len;
        __builtin_prefetch(leaf.in_record + READ_AHEAD);
        __builtin_prefetch(leaf.out_record + READ_AHEAD);
        ring.tail += leaf.in.size;
        leaf.in_record = ring_peek_like(&ring, leaf.out.size, &leaf.in, &leaf.in.ticks);
        leaf.out_record =
            ring_peek_like(&ring, leaf.out.size + leaf.in.size, &leaf.out, &leaf.out.ticks);
        if (++count == SERIES_LENGTH || !leaf.in_record || !leaf.out_record ||
            leaf.out.ticks > until)
            break;
        ring.tail += leaf.out.size;
    }
    drain->jump->latest = latest;
    pass_record(&lane->ring, ring.tail - lane->ring.tail);
    lane->next.size = leaf.out.size;
    return count;
}

/* Most calls that come by the million have no traced callee, and need no place in the table. */
static bool take_leaves(struct drain *drain, struct lane *lane, const struct portion *entry,
                        const struct track *track, uint64_t until)
{
    struct leaf leaf;
    if (!find_leaf(drain, lane, entry, until, &leaf))
        return false;
    struct probe *probe = entry->use.probe;
    struct series *series = &drain->series;
    const struct series_room *room = &drain->engine->jump->series;
    series->count = gather_leaves(drain, lane, probe->logging, leaf, until);
    series->model.pid = lane->thread->process->pid;
    series->model.tid = lane->thread->tid;
    series->model.track = track->id;
    series->times = room->times;
    series->values[0] = room->values[0];
    series->values[1] = room->values[1];
    series->widths[0] = probe->logging->plain_entry.width;
    series->widths[1] = probe->logging->plain_exit.width;
    overhead_charge_series(drain->engine, probe, lane->thread, series->count);
    const struct engine_listener *listener = &drain->engine->listener;
    listener->hit_series(listener->context, probe->request.owner, series);
    return true;
}

static inline bool may_be_leaf(const struct recipe *recipe, const struct thread *thread)
{
    const struct use *use = &recipe->portions->use;
    return recipe->count == 1 && use->probe->logging->is_plain && !use->probe->removed &&
           !use->probe->request.is_part && !use->callers.end && thread->named;
}

static inline bool take_entry(struct drain *drain, struct lane *lane, const struct recipe *recipe,
                              uint64_t ts, uint64_t until)
{
    if (lane->next.size < tap_header_size(TAP_ENTRY))
        return false;
    struct arrival arrival;
    arrival.place = track_place(lane->thread, lane->next.frame);
    arrival.thread = lane->thread;
    arrival.site = recipe->address;
    arrival.ts = ts;
    memcpy(&arrival.return_address, lane->record + RECORD_EXTRA, sizeof(remote_addr));
    calls_arrive(&arrival);
    if (may_be_leaf(recipe, lane->thread) &&
        take_leaves(drain, lane, recipe->portions, arrival.place.track, until))
        return true;
    for (size_t i = 0; i < recipe->count; i++) {
        const struct use *use = &recipe->portions[i].use;
        overhead_charge_record(drain->engine, use->probe, lane->thread, lane->next.size, 1);
        if ((use->callers.end && !span_holds(use->callers, arrival.return_address)) ||
            (use->probe->removed && is_superseded(&arrival, use)) || calls_continue(&arrival, use))
            continue;
        if (!find_values(drain, record_of(lane), &recipe->portions[i], NULL))
            return false;
        drain->event.dur = 0;
        call_open(&arrival, use, buffer_bytes(&drain->engine->saved), &drain->event)->is_logged =
            true;
    }
    return true;
}

/* A tail caller in the same frame is not this tap's: the record at its return address follows. */
static inline bool take_exit(struct drain *drain, const struct lane *lane,
                             const struct recipe *recipe, uint64_t ts)
{
    struct thread *thread = lane->thread;
    for (struct call *call; (call = map_get(&thread->process->calls, lane->next.frame));) {
        const struct portion *portion = call->is_resolver ? NULL : portion_for(recipe, call->probe);
        remote_addr to = recipe->kind == TAP_RETURNED ? recipe->address : call->return_address;
        if (!portion || call->return_address != to)
            break;
        if (call->above)
            calls_returning(thread, lane->next.frame, to, ts);
        if (!find_values(drain, record_of(lane), portion, call))
            return false;
        overhead_charge_record(drain->engine, call->probe, thread, lane->next.size, 0);
        bool is_last = !call->older;
        drain->event.ts = ts > call->ts ? ts : call->ts;
        call_close(thread->process, thread, call, &drain->event);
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
    if (event.count)
        posts_choose_speakers(drain->jump);
    const struct engine_listener *listener = &drain->engine->listener;
    for (size_t i = 0; event.count && i < drain->jump->speakers.len; i++) {
        struct event copy = event;
        listener->hit(listener->context, drain->jump->speakers.items[i]->request.owner, &copy);
    }
}

void records_take_gap(struct drain *drain, struct lane *lane, struct gap gap)
{
    take_gap(drain, lane->thread, gap, time_of(drain, drain->timebase.newest.ticks));
}

void records_recover(struct drain *drain, struct lane *lane)
{
    records_take_gap(drain, lane, (struct gap){(ring_recover(&lane->ring) + 1) / 2, UINT64_MAX});
}

static inline bool take(struct drain *drain, struct lane *lane, uint64_t until)
{
    const struct record_header *header = &lane->next;
    uint64_t ts = time_of(drain, header->ticks);
    const struct recipe *recipe = recipe_find(drain->engine->jump, header->id);
    if (recipe)
        return recipe->kind == TAP_ENTRY ? take_entry(drain, lane, recipe, ts, until)
                                         : take_exit(drain, lane, recipe, ts);
    if (header->id || header->size != RECORD_GAP_SIZE)
        return false;
    uint64_t dropped;
    memcpy(&dropped, lane->record + RECORD_EXTRA, sizeof dropped);
    take_gap(drain, lane->thread, ring_gap(&lane->ring, dropped, header->frame), ts);
    return true;
}

static bool is_late_or_damaged(struct drain *drain, struct lane *lane)
{
    if (!lane->record || lane->next.ticks > arch_ticks() + MOST_SKEW) {
        records_recover(drain, lane);
        return true;
    }
    lane->next.ticks = drain->timebase.newest.ticks;
    return !lane->is_still;
}

inline bool records_advance(struct drain *drain, struct lane *lane)
{
    if (!ring_has_more(&lane->ring))
        return false;
    lane->record = ring_peek_after(&lane->ring, 0, &lane->next);
    if (!lane->record || lane->next.ticks > drain->timebase.newest.ticks)
        return !is_late_or_damaged(drain, lane);
    __builtin_prefetch(lane->record + READ_AHEAD);
    return true;
}

bool records_take(struct drain *drain, struct lane *lane, uint64_t until)
{
    do {
        if (!take(drain, lane, until)) {
            records_recover(drain, lane);
            return false;
        }
        pass_record(&lane->ring, lane->next.size);
        if (!records_advance(drain, lane))
            return false;
    } while (lane->next.ticks <= until);
    return true;
}

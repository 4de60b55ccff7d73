#include "engine/tracks.h"

/* Frames this near each other, on a stack that nobody has described, are taken to share it. */
#define NEARNESS 8192
#define LARGEST_STACK (UINT64_C(1) << 32)

enum {
    MOST_IDLE_REGIONS = 1 << 16
};

static struct track *track_new(struct engine *engine, struct span stack, bool guessed)
{
    struct track *track = NEW(struct track);
    *track = (struct track){TRACK_FIRST_COROUTINE + engine->tracks++, stack, NULL, guessed};
    return track;
}

/* Go's own functions keep the goroutine in a register, and its assembly in thread-local storage. */
static remote_addr goroutine_of(const struct thread *thread, remote_addr frame, struct span *stack)
{
    const struct memory *memory = &thread_space(thread)->memory;
    remote_addr goroutine = arch_goroutine(&thread->regs);
    for (int tries = 0; tries < 2; tries++) {
        if (memory_read(memory, goroutine, stack, sizeof *stack) && span_holds(*stack, frame) &&
            stack->end - stack->start < LARGEST_STACK)
            return goroutine;
        if (tries || !memory_read(memory, arch_goroutine_slot(&thread->regs), &goroutine, 8))
            break;
    }
    return 0;
}

static bool place_on_goroutine(const struct thread *thread, remote_addr frame, struct place *out)
{
    struct span stack;
    remote_addr goroutine = thread_space(thread)->has_go ? goroutine_of(thread, frame, &stack) : 0;
    if (!goroutine)
        return false;
    struct track *track = map_get(&thread->process->goroutines, goroutine);
    if (!track) {
        track = track_new(thread_engine(thread), (struct span){0}, false);
        map_put(&thread->process->goroutines, goroutine, track);
    }
    uint64_t height = LARGEST_STACK - (stack.end - frame);
    *out = (struct place){track, UINT64_C(1) << 63 | track->id << 32 | height, height, false};
    return true;
}

uint64_t track_key(const struct thread *thread, remote_addr frame)
{
    struct place place;
    return place_on_goroutine(thread, frame, &place) ? place.key : frame;
}

/* The index of the first region that ends above `address`. */
static size_t region_index(const struct process *process, remote_addr address)
{
    return bisect(at, process->regions.len, process->regions.items[at]->stack.end <= address);
}

static void region_remove(struct process *process, size_t index)
{
    struct track *region = process->regions.items[index];
    vec_foreach(thread, &process->space->threads)
        if ((*thread)->last_track == region)
            (*thread)->last_track = &(*thread)->track;
    vec_remove(&process->regions, index);
    free(region);
}

static struct track *region_add(struct process *process, struct span stack, bool guessed)
{
    if (process->regions.len && process->regions.len % MOST_IDLE_REGIONS == 0)
        for (size_t i = process->regions.len; i-- > 0;)
            if (!process->regions.items[i]->top)
                region_remove(process, i);
    struct track *region = track_new(process->space->engine, stack, guessed);
    vec_insert(&process->regions, region_index(process, stack.start), region);
    return region;
}

void tracks_learn(struct process *process, struct span stack)
{
    size_t at = region_index(process, stack.start);
    while (at < process->regions.len && process->regions.items[at]->stack.start < stack.end) {
        struct track *region = process->regions.items[at];
        if (region->top || !memcmp(&region->stack, &stack, sizeof stack))
            return;
        region_remove(process, at);
    }
    region_add(process, stack, false);
}

/* `at` is the index of the first region above the frame. */
static struct track *guess_region(struct process *process, size_t at, remote_addr frame)
{
    struct track *above = at < process->regions.len ? process->regions.items[at] : NULL;
    struct track *below = at ? process->regions.items[at - 1] : NULL;
    if (above && above->guessed && above->stack.start - frame <= NEARNESS) {
        above->stack.start = frame;
        return above;
    }
    if (below && below->guessed && frame - below->stack.end < NEARNESS) {
        below->stack.end = frame + 1;
        return below;
    }
    return region_add(process, (struct span){frame, frame + 1}, true);
}

/* The first thread's stack grows. Any other's ends where its thread-local storage begins. */
static void find_own_stack(struct thread *thread)
{
    SCOPED(maps) struct maps maps = {0};
    error_free(maps_read(thread->tid, &maps)); /* then no stack is its own */
    bool is_first = thread->tid == thread->process->pid;
    remote_addr pointer = arch_thread_pointer(&thread->regs);
    const struct mapping *own = is_first ? maps_named(&maps, "[stack]") : maps_find(&maps, pointer);
    thread->stack_known = true;
    if (own && !is_first) {
        thread->track.stack = (struct span){own->span.start, pointer};
    } else if (own && own > maps.list.items) {
        remote_addr lowest = own->span.end - LARGEST_STACK;
        thread->track.stack =
            (struct span){own[-1].span.end > lowest ? own[-1].span.end : lowest, own->span.end};
    }
}

void tracks_inherit(struct thread *child, struct thread *parent)
{
    if (!parent->stack_known && parent->tid != parent->process->pid)
        find_own_stack(parent);
    child->track.stack = parent->track.stack;
    child->stack_known = parent->stack_known;
    child->alternate_stack = parent->alternate_stack;
}

static bool is_on_own_stack(struct thread *thread, remote_addr frame)
{
    /* Most threads never leave the top of their stacks, and so never need the mappings read. */
    if (!thread->stack_known && thread->tid != thread->process->pid &&
        arch_thread_pointer(&thread->regs) - frame < 2 * NEARNESS)
        return true;
    if (!thread->stack_known)
        find_own_stack(thread);
    return span_holds(thread->track.stack, frame);
}

static struct track *track_of(struct thread *thread, remote_addr frame)
{
    struct process *process = thread->process;
    size_t at = region_index(process, frame);
    if (at < process->regions.len && process->regions.items[at]->stack.start <= frame) {
        struct track *region = process->regions.items[at];
        if (!region->guessed || region->top || !is_on_own_stack(thread, frame))
            return region;
    }
    /* A child of vfork has one stack, wherever its parent has put that. */
    if (!process->guest && !is_on_own_stack(thread, frame))
        return guess_region(process, at, frame);
    /* A coroutine's stack that was a local array has gone once the thread is back above it. */
    while (at-- > 0 && !process->regions.items[at]->top &&
           span_holds(thread->track.stack, process->regions.items[at]->stack.start))
        region_remove(process, at);
    return &thread->track;
}

struct place track_place(struct thread *thread, remote_addr frame)
{
    struct place place;
    if (place_on_goroutine(thread, frame, &place))
        return place;
    bool alternate = span_holds(thread->alternate_stack, frame);
    if (!alternate)
        thread->last_track = track_of(thread, frame);
    return (struct place){thread->last_track, frame, frame, alternate};
}

void tracks_free(struct process *process)
{
    vec_foreach(region, &process->regions)
        free(*region);
    vec_free(&process->regions);
    map_foreach(entry, &process->goroutines)
        free(entry->value);
    map_free(&process->goroutines);
}

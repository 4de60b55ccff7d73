#include "engine/calls.h"

#include "base/clock.h"
#include "engine/family.h"
#include "engine/habits.h"
#include "engine/jump/jump.h"
#include "engine/trap/exits.h"
#include "engine/trap/sites.h"

static void unlink_call(struct process *process, struct call *call)
{
    *(call->above ? &call->above->below : &call->place.track->top) = call->below;
    if (call->below)
        call->below->above = call->above;
    struct call *newer = map_get(&process->calls, call->place.key);
    if (newer == call && call->older) {
        map_put(&process->calls, call->place.key, call->older);
    } else if (newer == call) {
        map_remove(&process->calls, call->place.key);
    } else {
        while (newer->older != call)
            newer = newer->older;
        newer->older = call->older;
    }
}

static void call_free(struct process *process, struct call *call)
{
    unlink_call(process, call);
    exits_release(call);
    if (--call->probe->open_calls == 0 && call->probe->removed)
        process->space->engine->has_idle_probes = true;
    free(call);
}

static void report(const struct process *process, const struct call *call, pid_t tid,
                   struct event *event)
{
    const struct engine_listener *listener = &process->space->engine->listener;
    event->pid = process->pid;
    event->tid = tid;
    event->track = call->place.track->id;
    if (!call->is_resolver)
        listener->hit(listener->context, call->probe->request.owner, event);
}

void call_close(struct process *process, const struct thread *thread, struct call *call,
                struct event *event)
{
    event->kind = EVENT_EXIT;
    event->dur = event->ts - call->ts;
    report(process, call, thread ? thread->tid : call->tid, event);
    call_free(process, call);
}

static void unwind(struct thread *thread, struct call *call, uint64_t ts)
{
    jump_forget_frame(thread_space(thread), call->site, call->place.key);
    call_close(thread->process, thread, call, &(struct event){.how = EXIT_UNWIND, .ts = ts});
}

struct call *call_open(const struct arrival *arrival, const struct use *use, struct bytes saved,
                       struct event *event)
{
    struct thread *thread = arrival->thread;
    struct track *track = arrival->place.track;
    struct call *call = xmalloc(sizeof *call + saved.len);
    /* Member by member: clearing the whole would take a good part of a logged call's time. */
    call->probe = use->probe;
    call->place = arrival->place;
    call->below = track->top;
    call->above = NULL;
    call->older = map_get(&thread->process->calls, arrival->place.key);
    call->ts = arrival->ts;
    call->tid = thread->tid;
    call->site = arrival->site;
    call->function = use->function;
    call->bias = use->bias;
    call->slot = use->slot;
    call->return_address = arrival->return_address;
    call->is_resolver = use->kind == USE_RESOLVER;
    call->repeats = call->is_logged = false;
    call->return_site = NULL;
    call->cover = NULL;
    call->saved_size = saved.len;
    if (saved.len)
        memcpy(call->saved, saved.data, saved.len);
    if (track->top)
        track->top->above = call;
    track->top = call;
    map_put(&thread->process->calls, call->place.key, call);
    call->probe->open_calls++;

    if (!thread->named && !call->is_resolver)
        thread_report_name(thread);
    event->kind = EVENT_ENTER;
    event->ts = arrival->ts;
    report(thread->process, call, thread->tid, event);
    return call;
}

/* Whether a frame at `place` can only be there if `call` is over. */
static bool is_deeper(const struct call *call, const struct place *place)
{
    if (call->place.alternate != place->alternate)
        return call->place.alternate;
    return call->place.height < place->height;
}

/* For a call in the same frame. If it cannot, a jump that no hook has seen has thrown it away. */
static bool can_lead_to(const struct call *call, const struct arrival *arrival)
{
    if (call->return_address != arrival->return_address)
        return false;
    if (call->site == arrival->site &&
        (call->repeats || call->ts == arrival->ts || call->repeated_at == arrival->ts))
        return true;
    const struct habits *habits = habits_of(thread_space(arrival->thread), call);
    return habits->leaves ||
           (call->site == arrival->site ? habits->loops
                                        : arrival->site - call->function < habits->size);
}

void calls_arrive(const struct arrival *arrival)
{
    struct thread *thread = arrival->thread;
    const struct track *track = arrival->place.track;
    thread->entered_key = arrival->place.key;
    while (!track->guessed && track->top && is_deeper(track->top, &arrival->place))
        unwind(thread, track->top, arrival->ts);
    for (struct call *call; (call = map_get(&thread->process->calls, arrival->place.key)) &&
                            !can_lead_to(call, arrival);)
        unwind(thread, call, arrival->ts);
}

static bool is_of_channel(const struct call *call, const struct use *use)
{
    return call->probe->request.channel == use->probe->request.channel &&
           call->is_resolver == (use->kind == USE_RESOLVER);
}

static bool enters_own_part(const struct arrival *arrival, const struct use *use)
{
    const struct call *call = arrival->place.track->top;
    while (call && !is_of_channel(call, use))
        call = call->below;
    if (!call)
        return false;
    const struct probe_request *head = &call->probe->request;
    return head->identity == use->probe->request.identity && call->function != use->function &&
           (call->place.key == arrival->place.key ||
            arrival->return_address - call->function <= head->size);
}

bool calls_continue(const struct arrival *arrival, const struct use *use)
{
    const struct space *space = thread_space(arrival->thread);
    struct call *call = map_get(&arrival->thread->process->calls, arrival->place.key);
    while (call && !is_of_channel(call, use))
        call = call->older;
    if (call && call->site == arrival->site) {
        bool repeats = call->repeats;
        call->repeats = false;
        if (repeats)
            call->repeated_at = arrival->ts;
        /* If it is no loop, then it has come round by way of other functions. */
        return repeats || habits_of(space, call)->loops;
    }
    remote_addr callee = 0;
    if (call && call->slot && memory_read(&space->memory, call->slot, &callee, sizeof callee) &&
        callee == use->function)
        return true;
    return use->probe->request.is_part && enters_own_part(arrival, use);
}

struct call *calls_returning(struct thread *thread, uint64_t key, remote_addr return_address,
                             uint64_t ts)
{
    struct call *call = map_get(&thread->process->calls, key);
    if (!call || (call->return_address != return_address && !call->cover))
        return NULL;
    const struct track *track = call->place.track;
    while (!track->guessed && track->top != call)
        unwind(thread, track->top, ts);
    return call;
}

void calls_land(struct thread *thread, remote_addr sp, uint64_t ts)
{
    struct place place = track_place(thread, sp);
    place.height++;
    while (place.track->top && is_deeper(place.track->top, &place))
        unwind(thread, place.track->top, ts);
    if (!place.alternate)
        thread->repeated.address = 0;
}

void calls_end_track(const struct thread *thread, struct track *track, enum exit_how how)
{
    uint64_t now = clock_now();
    while (track->top)
        call_close(thread->process, thread, track->top, &(struct event){.how = how, .ts = now});
}

call_list calls_list(const struct process *process)
{
    call_list calls = {0};
    map_foreach(entry, &process->calls)
        for (struct call *top = entry->value; top; top = top->older)
            for (struct call *call = top->above ? NULL : top; call; call = call->below)
                vec_push(&calls, call);
    return calls;
}

void calls_end_all(struct process *process, const struct thread *thread, enum exit_how how)
{
    uint64_t now = clock_now();
    call_list calls = calls_list(process);
    vec_foreach(call, &calls)
        call_close(process, thread, *call, &(struct event){.how = how, .ts = now});
    vec_free(&calls);
}

void calls_drop_channel(struct process *process, unsigned channel)
{
    call_list calls = calls_list(process);
    vec_foreach(call, &calls)
        if ((*call)->probe->request.channel == channel)
            call_free(process, *call);
    vec_free(&calls);
}

void calls_forget_code(struct process *process, struct span span)
{
    call_list calls = calls_list(process);
    vec_foreach(call, &calls)
        if (span_holds(span, (*call)->return_address) || exits_watch_code(*call, span))
            exits_release(*call);
    vec_free(&calls);
}

#include "engine/trap/hit.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "engine/bindings.h"
#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/modules.h"
#include "engine/overhead.h"
#include "engine/probes.h"
#include "engine/stops.h"
#include "engine/trap/exits.h"
#include "engine/trap/guard.h"
#include "engine/trap/masks.h"
#include "engine/trap/step.h"
#include "engine/trap/strays.h"
#include "engine/trap/syscalls.h"
#include "tracee/tracee.h"

#define LARGEST_COROUTINE_STACK (UINT64_C(1) << 32)

struct hit {
    struct thread *thread;
    struct space *space;
    struct site *site;
    struct regs regs; /* as the program has them, should the thread be in a stub */
    bool for_stub;    /* the uses to serve are those that a stub would have logged */
    uint64_t ts;
    struct scene scene;
};

static void set_scene(struct hit *hit, remote_addr bias)
{
    hit->scene.regs = hit->regs;
    hit->scene.bias = bias;
    hit->scene.return_address = 0;
}

/*
 * `regs` are as the caller will see them. Returns whether it has ended a call that needed a trap.
 */
static bool close_frame(struct hit *hit, const struct regs *regs, uint64_t key)
{
    struct thread *thread = hit->thread;
    bool closed = false;
    for (struct call *call; (call = calls_returning(thread, key, arch_pc(regs), hit->ts));) {
        const struct plan *plan = call->probe->request.plan;
        struct event event = {.how = EXIT_RETURN, .ts = hit->ts};
        set_scene(hit, call->bias);
        hit->scene.regs = *regs;
        if (call->is_resolver && !call->probe->removed)
            probe_use_function(hit->space, call->probe, arch_pointer_result(regs), call->bias);
        else if (plan && !call->is_resolver)
            capture_exit(hit->space->engine->capture, plan, &hit->scene,
                         bytes_of(call->saved, call->saved_size), &event);
        overhead_charge_stop(call->probe, thread, 0);
        closed |= !call->is_logged;
        call_close(thread->process, thread, call, &event);
    }
    return closed;
}

/* A breakpoint on a perch comes before a tap that would see a return here, so it is no stray. */
static void serve_return(struct hit *hit)
{
    struct thread *thread = hit->thread;
    uint64_t key = track_key(thread, arch_frame_after_return(&hit->regs));
    const struct call *call = map_get(&thread->process->calls, key);
    if (!call || call->return_address != hit->site->address)
        call = exits_popping_call(thread, hit->site);
    if (!(call && close_frame(hit, &hit->regs, call->place.key)) && hit->site->is_return)
        exits_note_stray(thread, hit->site);
}

static struct bytes capture_use(struct hit *hit, const struct use *use, struct event *event)
{
    struct engine *engine = hit->space->engine;
    engine->saved.len = 0;
    if (use->probe->request.plan && use->kind != USE_RESOLVER)
        capture_entry(engine->capture, use->probe->request.plan, &hit->scene, &engine->saved,
                      event);
    return buffer_bytes(&engine->saved);
}

static void serve_point(struct hit *hit, const struct use *use)
{
    struct thread *thread = hit->thread;
    const struct engine_listener *listener = &hit->space->engine->listener;
    struct event event = {
        .kind = EVENT_INLINE,
        .pid = thread->process->pid,
        .tid = thread->tid,
        .track = track_place(thread, arch_sp(&hit->regs)).track->id,
        .ts = hit->ts,
    };
    set_scene(hit, use->bias);
    capture_use(hit, use, &event);
    if (!thread->named)
        thread_report_name(thread);
    listener->hit(listener->context, use->probe->request.owner, &event);
}

static void serve_entry(struct hit *hit, const struct use *use)
{
    struct thread *thread = hit->thread;
    struct arrival arrival = {.thread = thread, .site = hit->site->address, .ts = hit->ts};
    set_scene(hit, use->bias);
    if (use->kind == USE_CALL) {
        arch_pretend_call(&hit->scene.regs);
        arrival.return_address = hit->site->address + hit->site->length;
        hit->scene.return_address = arrival.return_address;
    }
    remote_addr frame = arch_frame_at_entry(&hit->scene.regs);
    if (use->kind != USE_CALL) {
        arch_set_pc(&hit->scene.regs, use->function);
        memory_read(&hit->space->memory, frame, &arrival.return_address, sizeof(remote_addr));
    }
    if (use->callers.end && !span_holds(use->callers, arrival.return_address))
        return;
    arrival.place = track_place(thread, frame);
    calls_arrive(&arrival);
    if (calls_continue(&arrival, use))
        return;
    struct event event = {0};
    struct bytes saved = capture_use(hit, use, &event);
    if (event.frame_count) /* naming frames for the first time is slow, and no part of the call */
        arrival.ts = hit->ts = clock_now();
    exits_watch(hit->space, call_open(&arrival, use, saved, &event));
}

static void serve_uses(struct hit *hit)
{
    struct thread *thread = hit->thread;
    struct site *site = hit->site;
    bool repeated =
        thread->repeated.address == site->address && thread->repeated.sp == arch_sp(&hit->regs);
    if (repeated)
        thread->repeated.address = 0;
    /* A function is entered before any copy that is inlined at its first instruction. */
    for (int points = 0; points < 2; points++) {
        for (size_t i = 0; i < site->uses.len; i++) {
            struct use use = site->uses.items[i];
            if ((use.kind == USE_POINT) != points || use.is_logged != hit->for_stub ||
                !site_use_is_awake(site, i))
                continue;
            overhead_charge_stop(use.probe, thread, 1);
            if (use.kind == USE_LOAD) {
                vec_remove(&site->uses, i--);
                bindings_follow_load(hit->space, &use);
            } else if (!points) {
                serve_entry(hit, &use);
            } else if (!repeated) {
                serve_point(hit, &use);
            }
        }
    }
}

/* The site is on a return or an indirect jump of a covered function. */
static void serve_cover(struct hit *hit)
{
    struct thread *thread = hit->thread;
    const struct memory *memory = &hit->space->memory;
    struct regs regs = hit->regs;
    struct call *call = map_get(&thread->process->calls, track_key(thread, arch_sp(&regs)));
    struct bytes code = bytes_of(hit->site->code, hit->site->length);
    struct instruction step;
    struct jump_operand jump = {arch_sp(&regs), true};
    if (!arch_decode(code, hit->site->address, &step))
        return;
    /* With a frame still open, a jump stays within the function. */
    if (!call && step.flow == FLOW_RETURN)
        covers_relax(hit->space);
    if (!call ||
        (step.flow != FLOW_RETURN && !arch_jump_operand(code, arch_pc(&regs), &regs, &jump)))
        return;
    if (jump.in_memory && !memory_read(memory, jump.address, &jump.address, sizeof jump.address))
        return;
    if (step.flow == FLOW_RETURN) {
        arch_pretend_return(&regs, jump.address);
        close_frame(hit, &regs, call->place.key);
    }
    for (; step.flow != FLOW_RETURN && call; call = call->older)
        if (call->cover)
            exits_follow_jump(hit->space, call, jump.address);
}

static void learn_context(struct hit *hit, unsigned argument)
{
    struct context context;
    remote_addr address = arch_pointer_argument(&hit->regs, argument);
    if (!memory_read(&hit->space->memory, address, &context, sizeof context))
        return;
    /* Only a context that makecontext has prepared describes its stack. */
    struct span stack = arch_context_stack(&context);
    if (span_holds(stack, arch_context_sp(&context)) && stack.start &&
        stack.end - stack.start < LARGEST_COROUTINE_STACK)
        tracks_learn(hit->thread->process, stack);
}

static void keep_books(struct hit *hit)
{
    struct site *site = hit->site;
    if (site->hook == HOOK_LANDING)
        calls_land(hit->thread, arch_sp(&hit->regs), hit->ts);
    else if (site->hook == HOOK_SET_CONTEXT || site->hook == HOOK_SWAP_CONTEXT)
        learn_context(hit, site->hook == HOOK_SWAP_CONTEXT);
    else if (site->hook == HOOK_STACK_END)
        calls_end_track(hit->thread, track_place(hit->thread, arch_sp(&hit->regs)).track,
                        EXIT_UNWIND);
    else if (site->hook == HOOK_RAW_CALL)
        syscalls_expect_raw(hit->thread);
    else if (site->hook == HOOK_SIGRETURN)
        masks_leave_handler(hit->thread);
    if (site->is_return || site->perch)
        serve_return(hit);
    if (site->uses.len && !hit->thread->process->muted)
        serve_uses(hit);
    if (site->covers)
        serve_cover(hit);
    if (!site->is_return)
        site_relax(hit->space, site);
    if (site->hook == HOOK_LOADER) {
        modules_update(hit->space);
        probes_place(hit->space);
    }
}

/*
 * A SIGTRAP that is sent to a thread as it hits a site takes the place of ours. A hit with SIGTRAP
 * really blocked has also reset the action.
 */
static void sort_out_signal(struct thread *thread)
{
    siginfo_t info = tracee_siginfo(thread->tid);
    if (thread->trap_parked) {
        thread->trap_parked = false;
        guard_repair(thread->process);
    }
    if (info.si_code <= 0)
        strays_resend(thread, &info);
}

static void hit_init(struct hit *hit, struct thread *thread, struct site *site,
                     const struct regs *regs)
{
    struct space *space = thread_space(thread);
    hit->thread = thread;
    hit->space = space;
    hit->site = site;
    hit->regs = *regs;
    hit->for_stub = false;
    hit->ts = clock_now();
    hit->scene.tid = thread->tid;
    hit->scene.memory = &space->memory;
    hit->scene.layout = &space->layout;
    hit->scene.has_fpregs = false;
}

void hit_serve_logged(struct thread *thread, struct site *site, const struct regs *regs)
{
    struct hit hit;
    hit_init(&hit, thread, site, regs);
    hit.for_stub = true;
    serve_uses(&hit);
}

void hit_serve_return(struct thread *thread, const struct regs *regs)
{
    struct hit hit;
    hit_init(&hit, thread, NULL, regs);
    close_frame(&hit, regs, track_key(thread, arch_frame_after_return(regs)));
}

static void serve(struct thread *thread, struct site *site)
{
    struct space *space = thread_space(thread);
    struct hit hit;
    if (site->hook == HOOK_STUB) {
        jump_serve_stop(thread);
    } else {
        hit_init(&hit, thread, site->stands_for ? site_find(space, site->stands_for) : site,
                 &thread->regs);
        arch_set_pc(&hit.regs, hit.site->address);
        keep_books(&hit);
    }
    if (!space->engine->swept)
        probes_settle(space->engine);
}

/*
 * After an instruction as short as a breakpoint, a thread stands where a hit would leave it. A
 * SIGTRAP that was sent to the thread can have taken the place of ours, and far more often has; one
 * for the process waits in another queue, and cannot.
 */
static bool has_hit(const struct thread *thread, const struct site *site)
{
    if (arch_syscall_current(&thread->regs) >= 0)
        return false;
    if (site->armed && (site->length > sizeof(trap_word) || thread->trap_parked))
        return true;
    int code = tracee_siginfo(thread->tid).si_code;
    return code == SI_KERNEL || (site->armed && code == SI_TKILL);
}

bool hit_serve(struct thread *thread)
{
    struct space *space = thread_space(thread);
    struct site *site = site_find(space, arch_trap_address(&thread->regs));
    if (!site || !has_hit(thread, site))
        return false;
    struct regs trapped = thread->regs;
    arch_set_pc(&thread->regs, site->address);
    if (site->is_native) {
        if (site->armed && !space->holding && thread->resent.si_signo != SIGTRAP)
            serve(thread, site);
        thread->regs = trapped;
        return false;
    }
    space->serving = thread;
    thread->at_trap = true;
    if (thread->trap_parked || thread->process->trap_action.handler || !thread->process->guarded)
        sort_out_signal(thread);
    if (space->holding || !site->armed) {
        thread_store_regs(thread);
        thread_resume(thread, 0);
    } else {
        serve(thread, site);
        bool resumed = ((site->hook == HOOK_SYSCALL || site->hook == HOOK_ANY_SYSCALL) &&
                        syscalls_serve(thread, site)) ||
                       (site->hook == HOOK_FAILURE && strays_serve_failure(thread, site));
        if (!resumed)
            step_over(thread, site);
    }
    space->serving = NULL;
    return true;
}

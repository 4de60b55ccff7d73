#include "engine/family.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "engine/calls.h"
#include "engine/jump/jump.h"
#include "engine/modules.h"
#include "engine/probes.h"
#include "engine/stops.h"
#include "engine/tracks.h"
#include "engine/trap/exits.h"
#include "engine/trap/guard.h"
#include "engine/trap/masks.h"
#include "engine/trap/scratch.h"
#include "engine/trap/sites.h"
#include "tracee/permission.h"
#include "tracee/tracee.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>

struct parked {
    struct stop stop;
    uint64_t since; /* a count of ticks, which stands still while the tracer does */
};

struct error *space_new(struct engine *engine, pid_t tid, struct space **out)
{
    struct memory memory;
    TRY(memory_open(tid, &memory));
    *out = NEW(struct space);
    **out = (struct space){.engine = engine, .memory = memory};
    vec_push(&engine->spaces, *out);
    return NULL;
}

static void space_free(struct space *space)
{
    jump_forget(space);
    covers_forget(space);
    scratch_forget(space);
    sites_forget(space, (struct span){0, UINT64_MAX});
    map_free(&space->sites);
    capture_forget(space->engine->capture, space->layout.generation);
    memory_close(&space->memory);
    vec_free(&space->layout.modules);
    vec_free(&space->unused_masks);
    vec_free(&space->processes);
    vec_free(&space->threads);
    free(space);
}

void spaces_collect(struct engine *engine)
{
    for (size_t i = engine->spaces.len; i-- > 0;) {
        if (!engine->spaces.items[i]->processes.len) {
            space_free(engine->spaces.items[i]);
            vec_remove(&engine->spaces, i);
        }
    }
}

void space_schedule(struct space *space, enum chore chore)
{
    space->chore = chore;
    space->holding = true;
    space->engine->has_chores = true;
}

struct process *process_new(struct space *space, pid_t pid)
{
    struct process *process = NEW(struct process);
    *process = (struct process){.pid = pid, .space = space};
    vec_push(&space->processes, process);
    space->engine->process_count++;
    return process;
}

struct process *process_find(const struct engine *engine, pid_t pid)
{
    vec_foreach(space, &engine->spaces)
        vec_foreach(process, &(*space)->processes)
            if ((*process)->pid == pid)
                return *process;
    return NULL;
}

void process_free(struct process *process)
{
    struct space *space = process->space;
    tracks_free(process);
    map_free(&process->calls);
    vec_remove_value(&space->processes, process);
    space->engine->process_count--;
    space->engine->has_chores |= !space->processes.len;
    free(process);
}

struct thread *thread_new(struct process *process, pid_t tid)
{
    struct thread *thread = NEW(struct thread);
    thread->tid = tid;
    thread->process = process;
    thread->track.id = tid;
    thread->last_track = &thread->track;
    process->thread_count++;
    vec_push(&process->space->threads, thread);
    map_put(&process->space->engine->threads, tid, thread);
    return thread;
}

void thread_report_name(struct thread *thread)
{
    const struct engine_listener *listener = &thread_engine(thread)->listener;
    char name[THREAD_NAME_SIZE] = "";
    bool changed = procfs_name(thread->tid, name) && strcmp(name, thread->name) != 0;
    if (thread->named && !changed)
        return;
    thread->named = true;
    memcpy(thread->name, name, sizeof name);
    listener->thread_named(listener->context, thread->process->pid, thread->tid, name);
}

void thread_drop(struct thread *thread, enum exit_how how)
{
    struct process *process = thread->process;
    struct space *space = process->space;
    const struct engine_listener *listener = &space->engine->listener;
    jump_drop_thread(thread);
    if (process->thread_count == 1)
        calls_end_all(process, thread, how);
    else
        calls_end_track(thread, &thread->track, how);
    listener->thread_ended(listener->context, process->pid, (pid_t)thread->track.id);
    guard_withdraw_mask(thread);
    space->raw_calls -= thread->in_raw_call;
    map_remove(&space->engine->threads, thread->tid);
    vec_remove_value(&space->threads, thread);
    if (space->threads.len)
        space->memory.tid = space->threads.items[0]->tid;
    free(thread);
    if (--process->thread_count == 0)
        process_free(process);
}

/* The kind of stop does not tell what the child shares. */
static uint64_t clone_flags(const struct thread *parent)
{
    uint64_t flags = arch_syscall_argument(&parent->regs, 0);
    switch (arch_syscall_current(&parent->regs)) {
    case SYS_clone:
        return flags;
    case SYS_clone3:
        memory_read(&thread_space(parent)->memory, flags, &flags, sizeof flags);
        return flags;
    case ARCH_SYS_VFORK:
        return CLONE_VM | CLONE_VFORK;
    default:
        return 0;
    }
}

/* Other threads can have been served between the fork and its stop, which the child has missed. */
static void space_inherit(struct space *space, const struct space *from, uint64_t since)
{
    space->armed = from->armed;
    space->injected = from->injected;
    space->has_go = from->has_go;
    space->handles_trap = from->handles_trap;
    space->may_heal = from->may_heal;
    space->memory.is_lazy = from->memory.is_lazy;
    space->version = from->version;
    space->changes = from->changes;
    space->gate = from->gate;
    space->relay = from->relay;
    space->any_syscall = from->any_syscall;
    space->published_action = from->published_action;
    modules_inherit(space, from);
    scratch_inherit(space, from, since);
    jump_heal_copy(space, from);
    sites_inherit(space, from, since);
    jump_inherit(space, from);
    if (from->changes == since)
        return;
    uint64_t generation = space->layout.generation;
    modules_update(space);
    if (space->layout.generation != generation) /* its own libraries have yet to get probes */
        space->engine->swept = false;
}

static struct error *space_fork(const struct thread *parent, pid_t child, struct space **out)
{
    const struct space *from = thread_space(parent);
    TRY(space_new(from->engine, child, out));
    struct space *space = *out;
    memory_claim(&space->memory);
    /* A thread that a hold has spared can fork with any part of the arming done. */
    space->half_armed = parent->seen < from->armed_at;
    if (space->half_armed)
        sites_heal_copy(space, from);
    else
        space_inherit(space, from, parent->seen);
    if (from->engine->options.no_follow || from->engine->detaching || from->chore == CHORE_LEAVE)
        space_schedule(space, CHORE_LEAVE);
    else if (!space->armed)
        space_schedule(space, CHORE_ARM);
    return NULL;
}

static struct process *process_fork(const struct thread *parent, pid_t child, uint64_t flags)
{
    struct space *space = thread_space(parent);
    AUTO(error) struct error *err = flags & CLONE_VM ? NULL : space_fork(parent, child, &space);
    if (err) {
        if (procfs_is_alive(child))
            engine_warn(thread_space(parent)->engine, "cannot follow child %d of %d: %s", child,
                        parent->process->pid, err->message);
        return NULL;
    }
    struct process *process = process_new(space, child);
    process->guest = flags & CLONE_VM;
    process->muted = space->engine->options.no_follow;
    if (space->half_armed && !process->guest)
        return process;
    process->guarded = parent->process->guarded;
    process->trap_action = parent->process->trap_action;
    process->stripped_actions = parent->process->stripped_actions;
    return process;
}

static void adopt(struct thread *parent, pid_t tid, struct stop first)
{
    uint64_t flags = clone_flags(parent);
    struct process *process =
        flags & CLONE_THREAD ? parent->process : process_fork(parent, tid, flags);
    if (!process) {
        if (first.kind == STOP_NONE)
            stop_await(tid, UINT64_MAX);
        jump_disown(tid);
        tracee_resume(tid, RESUME_DETACH, 0); /* the guard looks after it */
        return;
    }
    struct thread *child = thread_new(process, tid);
    child->ring_state = RING_INHERITED;
    masks_inherit(child, parent);
    if (!(flags & CLONE_VM))
        tracks_inherit(child, parent);
    if (!(flags & CLONE_VM) && !thread_engine(parent)->swept)
        probes_place(process->space); /* before its first instruction */
    if (first.kind != STOP_NONE)
        stop_serve(thread_engine(parent), first);
}

static void claim(struct thread *parent, pid_t tid)
{
    AUTO_FREE struct parked *parked = map_remove(&thread_engine(parent)->parked, tid);
    /* A child that was killed at birth has already been let go. */
    if (parked || stop_peek(tid).kind != STOP_MISSING)
        adopt(parent, tid, parked ? parked->stop : (struct stop){0});
}

void family_serve_last_birth(struct thread *parent)
{
    SCOPED(buffer) struct buffer children = {0};
    if (!tracee_regs(parent->tid, &parent->regs))
        return;
    long number = arch_syscall_current(&parent->regs);
    if (number != SYS_clone && number != SYS_clone3 && number != ARCH_SYS_FORK &&
        number != ARCH_SYS_VFORK)
        return;
    /* The result is the child's id only in our own PID namespace. */
    if (!procfs_read(parent->tid, "children", &children))
        buffer_printf(&children, "%ld", arch_syscall_result(&parent->regs));
    char *rest = (char *)buffer_text(&children);
    struct status status;
    for (pid_t child; (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
        if (!map_get(&thread_engine(parent)->threads, child) && procfs_status(child, &status) &&
            status.tracer == gettid() && status.parent == parent->process->pid &&
            !(clone_flags(parent) & CLONE_THREAD))
            claim(parent, child);
}

void family_serve_birth(struct thread *parent, struct stop stop)
{
    pid_t tid = tracee_event_tid(parent->tid);
    /* Killed meanwhile, it goes on to the stop for its exit, where the child will be found. */
    if (!tracee_regs(parent->tid, &parent->regs) || stop_peek(parent->tid).kind != stop.kind)
        return;
    claim(parent, tid);
    parent->in_vfork = stop.kind == STOP_VFORK;
    thread_resume(parent, 0);
}

void family_park(struct engine *engine, struct stop stop)
{
    free(map_remove(&engine->parked, stop.tid));
    if (stop.kind == STOP_QUIET || stop.kind == STOP_GROUP) {
        stop_take(stop);
        map_put(&engine->parked, stop.tid,
                xmemdup(&(struct parked){stop, engine->tick_count}, sizeof(struct parked)));
    } else if (stop.kind != STOP_DEAD) {
        tracee_resume(stop.tid, RESUME_DETACH, stop.kind == STOP_SIGNAL ? stop.number : 0);
    }
}

void family_release_orphans(struct engine *engine, uint64_t before)
{
    pid_list orphans = {0};
    map_foreach(entry, &engine->parked)
        if (((struct parked *)entry->value)->since < before)
            vec_push(&orphans, (pid_t)entry->key);
    vec_foreach(tid, &orphans) {
        free(map_remove(&engine->parked, *tid));
        jump_disown(*tid);
        tracee_resume(*tid, RESUME_DETACH, 0);
    }
    vec_free(&orphans);
}

void thread_become_leader(struct thread *thread)
{
    struct engine *engine = thread_engine(thread);
    pid_t pid = thread->process->pid;
    struct thread *leader = map_get(&engine->threads, pid);
    if (leader)
        thread_drop(leader, EXIT_UNWIND);
    jump_drain(thread_space(thread), thread);
    calls_end_track(thread, &thread->track, EXIT_UNWIND);
    map_remove(&engine->threads, thread->tid);
    thread->tid = pid;
    map_put(&engine->threads, pid, thread);
}

/* Returns NULL, having said why if the user should know, for a program that is not followed. */
static struct space *space_after_exec(struct engine *engine, pid_t pid)
{
    struct regs regs;
    struct space *space = NULL;
    char name[THREAD_NAME_SIZE] = "";
    if (!tracee_regs(pid, &regs))
        return NULL;
    procfs_name(pid, name);
    if (!arch_is_native(&regs)) {
        engine_warn(
            engine,
            "process %d now runs %s, a 32-bit program, which cannot be traced; letting it go", pid,
            name);
        return NULL;
    }
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    if (!permission_is_full() && permission_exec_gains(getpid(), AT_FDCWD, program))
        engine_warn(engine,
                    "process %d runs %s without its set-uid privileges, because it is traced", pid,
                    name);
    AUTO(error) struct error *err = space_new(engine, pid, &space);
    if (err)
        engine_warn(engine, "cannot trace %s in process %d, so letting it go: %s", name, pid,
                    err->message);
    return space;
}

void family_serve_exec(struct engine *engine, pid_t pid)
{
    struct thread *thread = map_get(&engine->threads, tracee_event_tid(pid));
    if (thread && thread->tid != pid)
        thread_become_leader(thread);
    thread = map_get(&engine->threads, pid);
    if (!thread) {
        tracee_resume(pid, RESUME_DETACH, 0);
        return;
    }
    /* Of the signal state, a mask and an action of SIG_IGN live on. */
    struct process *old = thread->process;
    bool ignores_trap = old->guarded && old->trap_action.handler == (uintptr_t)SIG_IGN;
    masks_restore(thread);
    bool follows = !old->muted && !engine->detaching;
    struct space *space = follows || (ignores_trap && !guard_finds_ignoring(pid))
                              ? space_after_exec(engine, pid)
                              : NULL;
    struct space *old_space = old->space;
    for (size_t i = old_space->threads.len; i-- > 0;)
        if (old_space->threads.items[i]->process == old && old_space->threads.items[i] != thread)
            thread_drop(old_space->threads.items[i], EXIT_UNWIND);
    thread_drop(thread, EXIT_UNWIND);
    if (!space) {
        tracee_resume(pid, RESUME_DETACH, 0);
        return;
    }
    struct process *process = process_new(space, pid);
    process->trap_action.handler = ignores_trap ? (uintptr_t)SIG_IGN : 0;
    space_schedule(space, follows ? CHORE_ARM : CHORE_LEAVE);
    thread_resume(thread_new(process, pid), 0);
}

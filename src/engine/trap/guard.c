#include "engine/trap/guard.h"

#include "engine/jump/jump.h"
#include "engine/modules.h"
#include "engine/trap/actions.h"
#include "engine/trap/scratch.h"
#include "tracee/seccomp.h"

/*
 * The flags that the kernel acts on before any handler runs, and so takes from the guard's action.
 */
#define MIRRORED_FLAGS (SA_ONSTACK | SA_RESTART)

static remote_addr header_of(const struct space *space)
{
    return space->arenas.items[0]->start;
}

static void publish(const struct space *space, size_t offset, const void *data, size_t size)
{
    if (space->arenas.len)
        error_free(memory_write(&space->memory, header_of(space) + offset, data, size));
}

void guard_publish_action(struct space *space, struct signal_action action)
{
    if (memcmp(&space->published_action, &action, sizeof action) != 0)
        publish(space, GUARD_HEADER_ACTION, &action, sizeof action);
    space->published_action = action;
}

void guard_forbid_healing(struct space *space)
{
    if (space->may_heal)
        publish(space, GUARD_HEADER_MAY_HEAL, &(uint64_t){0}, sizeof(uint64_t));
    space->may_heal = false;
    jump_distrust(space);
}

static void write_mask(const struct thread *thread, struct guard_mask entry)
{
    publish(thread_space(thread),
            offsetof(struct guard_header, masks) + (thread->published - 1) * sizeof entry, &entry,
            sizeof entry);
}

void guard_publish_mask(struct thread *thread, uint64_t mask)
{
    struct space *space = thread_space(thread);
    if (!thread->published && space->unused_masks.len)
        thread->published = vec_pop(&space->unused_masks);
    else if (!thread->published && space->used_masks < GUARD_MAX_MASKS)
        thread->published = ++space->used_masks;
    if (thread->published)
        write_mask(thread, (struct guard_mask){thread->tid, mask});
}

void guard_withdraw_mask(struct thread *thread)
{
    if (!thread->published)
        return;
    write_mask(thread, (struct guard_mask){0});
    vec_push(&thread_space(thread)->unused_masks, thread->published);
    thread->published = 0;
}

void guard_publish_stripped(struct space *space, uint64_t signals)
{
    publish(space, offsetof(struct guard_header, stripped), &signals, sizeof signals);
}

static bool is_handler(struct signal_action action)
{
    return action.handler > (uintptr_t)SIG_IGN;
}

static struct signal_action guard_action(const struct process *process)
{
    remote_addr code = header_of(process->space) + GUARD_CODE_AT;
    /* Go's stacks have no room for a signal frame, so an alternate one is used if there is one. */
    uint64_t flags = is_handler(process->trap_action) ? process->trap_action.flags : MIRRORED_FLAGS;
    return (struct signal_action){code, SA_SIGINFO | ARCH_SA_RESTORER | (flags & MIRRORED_FLAGS),
                                  code + arch_guard_restorer(), ~UINT64_C(0)};
}

static struct error *set_guard(struct process *process)
{
    struct signal_action action = guard_action(process);
    TRY(actions_exchange(process, SIGTRAP, &action, NULL));
    process->guarded = true;
    return NULL;
}

void guard_change_action(struct process *process, struct signal_action action)
{
    uint64_t flags = guard_action(process).flags;
    process->trap_action = action;
    if (process->guest)
        return;
    guard_publish_action(process->space, action);
    if (guard_action(process).flags != flags)
        error_free(set_guard(process));
}

static bool has_only_our_filters(const struct space *space)
{
    struct status status;
    vec_foreach(thread, &space->threads)
        if (procfs_status((*thread)->tid, &status) && !seccomp_is_as_ours(&status))
            return false;
    return true;
}

static struct error *map_arenas(struct space *space)
{
    space->injected = true;
    struct error *err = NULL;
    vec_foreach(module, &space->layout.modules)
        err = error_first(err, scratch_cover(space, module));
    space->injected = space->arenas.len;
    if (!space->injected)
        return err ? err : error_new("it has no code that ptracer knows");
    error_free(err); /* a module with no page near it steps in place */
    return NULL;
}

struct error *guard_install(struct space *space)
{
    struct process *process = space->processes.items[0];
    bool inherited_ignoring = process->trap_action.handler == (uintptr_t)SIG_IGN;
    TRY(gate_open(&space->memory, &space->layout, &space->gate));
    TRY(actions_exchange(process, SIGTRAP, NULL, &process->trap_action));
    if (inherited_ignoring)
        process->trap_action.handler = (uintptr_t)SIG_IGN;
    TRY(map_arenas(space));
    struct bytes code = arch_guard_code();
    TRY(memory_write(&space->memory, header_of(space) + GUARD_CODE_AT, code.data, code.len));
    space->may_heal = has_only_our_filters(space);
    publish(space, GUARD_HEADER_MAY_HEAL, &(uint64_t){space->may_heal}, sizeof(uint64_t));
    guard_publish_action(space, process->trap_action);
    return set_guard(process);
}

/* The program can have set an action with a system call that no hook covers. That one stays. */
static void learn_action(struct process *process, struct signal_action found)
{
    if (found.handler && found.handler != guard_action(process).handler)
        process->trap_action = found;
}

void guard_repair(struct process *process)
{
    struct signal_action found;
    AUTO(error)
    struct error *err = process->guarded ? actions_exchange(process, SIGTRAP, NULL, &found) : NULL;
    if (err || !process->guarded)
        return;
    learn_action(process, found);
    if (!process->guest)
        guard_publish_action(process->space, process->trap_action);
    error_free(set_guard(process));
}

void guard_check(struct space *space)
{
    struct status status;
    if (!space->armed || !space->injected || space->processes.len != 1 ||
        !procfs_status(space->memory.tid, &status) || status.state == 'Z')
        return;
    if (space->may_heal && !seccomp_is_as_ours(&status))
        guard_forbid_healing(space);
    if (!(status.caught & SIGNAL_BIT(SIGTRAP)) && space->may_heal)
        guard_repair(space->processes.items[0]);
}

bool guard_finds_ignoring(pid_t pid)
{
    struct status status;
    return !procfs_status(pid, &status) || status.ignored & SIGNAL_BIT(SIGTRAP);
}

/* A hit or a repair can come between an exec's hook and the exec, which then resets the action. */
static struct error *resume_ignoring(struct process *process)
{
    struct space *space = process->space;
    if (process->trap_action.handler != (uintptr_t)SIG_IGN || guard_finds_ignoring(process->pid))
        return NULL;
    modules_update(space);
    TRY(gate_open(&space->memory, &space->layout, &space->gate));
    return actions_exchange(process, SIGTRAP, &process->trap_action, NULL);
}

struct error *guard_remove(struct process *process)
{
    struct signal_action own = process->trap_action;
    struct signal_action found;
    if (!process->guarded)
        return resume_ignoring(process);
    TRY(actions_restore(process));
    TRY(actions_exchange(process, SIGTRAP, &own, &found));
    learn_action(process, found);
    process->guarded = false;
    if (process->trap_action.handler != own.handler)
        return actions_exchange(process, SIGTRAP, &process->trap_action, NULL);
    return NULL;
}

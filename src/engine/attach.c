#include "engine/attach.h"

#include "base/clock.h"
#include "engine/chores.h"
#include "engine/family.h"
#include "engine/hold.h"
#include "engine/leave.h"
#include "engine/modules.h"
#include "engine/probes.h"
#include "engine/seize.h"
#include "engine/stops.h"
#include "engine/trap/actions.h"
#include "engine/trap/guard.h"
#include "engine/trap/hooks.h"
#include "engine/trap/leftovers.h"
#include "engine/trap/masks.h"
#include "tracee/launch.h"
#include "tracee/permission.h"
#include "tracee/tracee.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>

enum {
    MOST_TRIES = 20
};

/* The survey has refused a 32-bit program, but an exec can have come since. */
static struct error *check_threads(const struct space *space)
{
    vec_foreach(thread, &space->threads)
        if ((*thread)->held && !arch_is_native(&(*thread)->regs))
            return error_new("its thread %d runs 32-bit code", (*thread)->tid);
    return NULL;
}

/* The kernel resets an ignored SIGTRAP at the first hit, and only injection could set it again. */
static struct error *check_without_guard(struct space *space)
{
    vec_foreach(thread, &space->threads) {
        struct status status;
        if (!procfs_status((*thread)->tid, &status))
            continue;
        if (status.ignored & SIGNAL_BIT(SIGTRAP))
            return error_new("it ignores SIGTRAP, which a breakpoint would undo for good unless "
                             "ptracer may inject code");
        (*thread)->process->trap_action.handler = 0;
    }
    return NULL;
}

static struct error *inject_or_fall_back(struct space *space)
{
    if (space->engine->options.no_inject)
        return check_without_guard(space);
    AUTO(error) struct error *err = guard_install(space);
    if (!err)
        return NULL;
    if (space->arenas.len || err->number == ESRCH || err->number == ETIMEDOUT)
        return TAKE(err);
    TRY(gate_close(&space->memory, &space->gate));
    TRY(check_without_guard(space));
    engine_warn(
        space->engine,
        "cannot inject code into %d: %s. Going on as with --no-inject: slower, and a killed "
        "ptracer can take the process with it",
        space->processes.items[0]->pid, err->message);
    return NULL;
}

/* A parent in vfork cannot be held until its child, which is, has gone on to its exec. */
static struct error *outwait_guests(struct space *space)
{
    for (uint64_t deadline = clock_now() + 5 * SECOND; space->processes.len > 1;) {
        if (clock_now() > deadline)
            return error_new("a child shares its memory, and does not call exec");
        TRY(hold_again(space));
    }
    return space->processes.len ? hold_parents(space, space->processes.items[0]) : NULL;
}

static struct error *arm_held(struct space *space)
{
    TRY(check_threads(space));
    if (!space->threads.len)
        return NULL;
    modules_update(space);
    TRY(leftovers_clear(space));
    space->half_armed = false;
    if (!space->threads.len)
        return NULL;
    struct status status = {0};
    procfs_status(space->memory.tid, &status);
    space->handles_trap = status.caught & TRAP_BIT;
    TRY(inject_or_fall_back(space));
    /* A handler that was set for one trap only can still be running. */
    space->handles_trap |= (space->processes.items[0]->trap_action.flags & SA_RESETHAND) != 0;
    TRY(actions_strip(space->processes.items[0], status.caught));
    space->armed = true;
    vec_foreach(thread, &space->threads)
        if ((*thread)->held)
            masks_adopt(*thread);
    hooks_place(space, space->layout.modules.items, space->layout.modules.len);
    space->armed_at = ++space->changes;
    return hold_wakers(space);
}

static bool shares_memory(pid_t tid, pid_t other)
{
    return syscall(SYS_kcmp, tid, other, KCMP_VM, 0, 0) == 0 && procfs_is_alive(tid);
}

/* Those that were made before the threads were seized are not ours, and no stop tells of them. */
static void find_sharers(pid_t pid, pid_list *out)
{
    pid_t tid = procfs_live_thread(pid);
    size_t kept = 0;
    procfs_processes(out);
    vec_foreach(other, out)
        if (*other != pid && shares_memory(tid, *other))
            out->items[kept++] = *other;
    out->len = kept;
}

/* With the threads held a child of vfork has gone, or is about to: so the attach is tried again. */
static struct error *check_sharers(const struct space *space, const pid_list *sharers)
{
    vec_foreach(other, sharers)
        if (space->threads.len && shares_memory(space->threads.items[0]->tid, *other))
            return error_wrap(error_numbered(EPERM, "a breakpoint would kill that"),
                              "it shares its memory with process %d", *other);
    return NULL;
}

static struct error *space_arm(struct space *space, const pid_list *sharers)
{
    struct engine *engine = space->engine;
    if (!engine->watchdog)
        TRY(watchdog_start(&engine->watchdog));
    space->chore = CHORE_NONE;
    memory_claim(&space->memory);
    size_t known;
    do {
        TRY(hold_begin(space, true));
        TRY(outwait_guests(space));
        known = space->threads.len;
        if (known)
            TRY(seize_threads(space->processes.items[0]));
    } while (space->threads.len != known);
    TRY(check_sharers(space, sharers));
    return arm_held(space);
}

void space_arm_or_leave(struct space *space)
{
    pid_t pid = space->memory.tid;
    AUTO(error) struct error *err = space_arm(space, &(pid_list){0});
    if (!err) {
        probes_place(space); /* before a new program's first instruction */
        hold_end(space);
        return;
    }
    if (err->number != ESRCH)
        engine_warn(space->engine, "cannot trace process %d, so letting it go: %s", pid,
                    err->message);
    space_leave_saying(space);
}

static struct error *attach_error(struct error *err, pid_t pid)
{
    char name[THREAD_NAME_SIZE];
    if (err && procfs_name(pid, name))
        return error_wrap(err, "cannot attach to %d (%s)", pid, name);
    return error_wrap(err, "cannot attach to %d", pid);
}

/* Files are opened and searched once, so a second survey only reads the mappings again. */
static struct error *survey(struct engine *engine, pid_t pid, struct space **out)
{
    TRY(permission_check(pid));
    TRY(space_new(engine, procfs_live_thread(pid), out));
    engine->has_chores = true; /* to collect the space, if it gets no process */
    TRY(modules_survey(*out));
    vec_foreach(module, &(*out)->layout.modules)
        hooks_prepare(engine, module->image);
    return NULL;
}

/* While an exec gives a process's id to another of its threads, the process seems to have gone. */
static struct error *persist(struct error *attempt(struct engine *, pid_t), struct engine *engine,
                             pid_t pid)
{
    struct error *err = NULL;
    for (int tries = 0; tries < MOST_TRIES && !engine_holds(engine, pid); tries++) {
        error_free(err);
        err = attempt(engine, pid);
        /* An exec in the middle of a failed attempt can have left us its one thread. */
        if (engine_holds(engine, pid)) {
            error_free(err);
            return NULL;
        }
        if (!err || (err->number != ESRCH && err->number != ENOENT && err->number != EPERM))
            break;
        clock_sleep(MILLISECOND);
    }
    return attach_error(err, pid);
}

static struct error *survey_only(struct engine *engine, pid_t pid)
{
    struct space *space;
    return survey(engine, pid, &space);
}

struct error *engine_survey(struct engine *engine, pid_t pid)
{
    return persist(survey_only, engine, pid);
}

/* Its parent would run into our breakpoints. Such a child is about to exec, so wait for that. */
static struct error *await_own_memory(pid_t pid)
{
    struct status status;
    for (uint64_t deadline = clock_now() + SECOND; clock_now() < deadline; clock_sleep(MILLISECOND))
        if (!procfs_status(pid, &status) || !shares_memory(pid, status.parent))
            return NULL;
    return error_new("it shares its memory with its parent");
}

/* The searches take long among many processes or descriptors, so they come before the hold. */
static struct error *arm_seized(struct space *space, pid_t pid)
{
    pid_list sharers = {0};
    find_sharers(pid, &sharers);
    space->memory.is_lazy |= procfs_has_open(space->memory.tid, "anon_inode:[userfaultfd]");
    struct error *err = space_arm(space, &sharers);
    vec_free(&sharers);
    return err;
}

static struct error *attach(struct engine *engine, pid_t pid)
{
    struct space *space;
    TRY(await_own_memory(pid));
    TRY(survey(engine, pid, &space));
    struct process *process = process_new(space, pid);
    struct error *err = seize_threads(process);
    if (!process->thread_count) {
        process_free(process);
        return err ? err : error_numbered(ESRCH, "it has exited");
    }
    /* It may have called exec since the survey, and our descriptor would be of its old memory. */
    memory_close(&space->memory);
    err = error_first(err, memory_open(procfs_live_thread(pid), &space->memory));
    if (!err)
        err = arm_seized(space, pid);
    if (err) {
        err = error_first(err, space_leave(space));
        spaces_collect(engine); /* or another try would wait for its claim on the memory */
        return err;
    }
    hold_end(space); /* breakpoints can be written while threads run */
    probes_place(space);
    return NULL;
}

struct error *engine_attach(struct engine *engine, pid_t pid)
{
    engine->yielded = false;
    struct error *err = persist(attach, engine, pid);
    chores_do(engine);
    return err;
}

struct error *engine_launch(struct engine *engine, struct launch *launch)
{
    pid_t pid = launch_pid(launch);
    struct space *space;
    if (!tracee_seize(pid))
        return error_wrap(permission_explain(pid, errno), "cannot trace the program");
    TRY(space_new(engine, pid, &space));
    thread_new(process_new(space, pid), pid);
    engine->launch = launch;
    launch_release(launch);
    while (space->threads.len)
        stop_serve(engine, stop_await(pid, UINT64_MAX));
    engine_yield(engine);
    chores_do(engine);
    return NULL;
}

/* The lives of a space's jumps: updates under a hold, forks, and leaving. */
#include "base/clock.h"
#include "base/say.h"
#include "engine/family.h"
#include "engine/hold.h"
#include "engine/jump/arenas.h"
#include "engine/jump/callers.h"
#include "engine/jump/drafts.h"
#include "engine/jump/fences.h"
#include "engine/jump/laying.h"
#include "engine/jump/patches.h"
#include "engine/jump/posts.h"
#include "engine/jump/shared.h"
#include "engine/jump/tolls.h"
#include "engine/overhead.h"

#include <errno.h>

static struct jump *jump_new(struct space *space)
{
    struct engine *engine = space->engine;
    if (!engine->jump) {
        engine->jump = NEW(struct jump_engine);
        uint64_t size = engine->options.ring_size;
        engine->jump->ring_size = ring_size_for(size ? size : RING_SIZE_DEFAULT);
        timebase_start(&engine->jump->timebase, instant_now());
    }
    space->jump = NEW(struct jump);
    space->jump->latest = clock_now();
    return space->jump;
}

void jump_engine_free(struct engine *engine)
{
    struct jump_engine *jumps = engine->jump;
    if (!jumps)
        return;
    texts_free(jumps);
    vec_free(&jumps->recipes);
    vec_free(&jumps->unused_ids);
    vec_free(&jumps->inputs);
    vec_free(&jumps->heap);
    free(jumps);
}

void jump_schedule(struct space *space)
{
    if (space->engine->options.jumps && space->armed && space->chore == CHORE_NONE)
        space_schedule(space, CHORE_JUMP);
}

void jump_notice(struct space *space)
{
    if (space->jump)
        space->jump->is_reviewed = false;
    jump_schedule(space);
}

void jump_notice_site(struct space *space, remote_addr address)
{
    if (space->jump)
        vec_push(&space->jump->noticed, address);
    jump_schedule(space);
}

void jump_distrust(struct space *space)
{
    struct jump *jump = space->jump;
    if (!jump || jump->rings != RINGS_ALLOWED)
        return;
    jump->rings = jump->lanes.len ? RINGS_RECALLED : RINGS_WITHHELD;
    if (jump->lanes.len)
        jump_schedule(space);
}

static const char *obstacle_of(const struct space *space)
{
    if (!space->injected)
        return "no code can be injected into its process";
    if (space->has_old_stubs)
        return "a signal handler will return into what a killed ptracer left";
    return arch_stub_obstacle();
}

static const char *obstacle_in_threads(const struct space *space)
{
    struct status status;
    if (procfs_status(space->memory.tid, &status) && status.shadow_stack)
        return "its process has a shadow stack";
    vec_foreach(thread, &space->threads)
        if ((*thread)->held && arch_ring_register_taken(&(*thread)->regs))
            return "its process uses the " ARCH_RING_REGISTER " register";
    return NULL;
}

static void refuse_all(struct jump *jump, struct error *err, const char *what)
{
    if (err && !jump->refusal)
        jump->refusal = jump->failure = xasprintf("%s: %s", what, err->message);
    error_free(err);
}

static bool has_members(const struct jump *jump)
{
    map_foreach(entry, &jump->posts)
        if (((const struct post *)entry->value)->members.len)
            return true;
    return false;
}

static void equip(struct space *space)
{
    struct jump *jump = space->jump;
    jump->wants_rings = false;
    if (jump->rings == RINGS_RECALLED) {
        shared_deny_rings(space);
        jump->rings = RINGS_WITHHELD;
        return;
    }
    if (jump->refusal || !has_members(jump))
        return;
    if (!jump->keeper)
        jump->refusal = obstacle_in_threads(space);
    if (!jump->refusal)
        refuse_all(jump, shared_equip(space), "no memory can be shared with its process");
    AUTO(error) struct error *err = jump->refusal ? NULL : shared_give_rings(space);
    if (!jump->lanes.len) {
        refuse_all(jump, TAKE(err), "its threads can have no rings");
    } else if (err && !jump->has_complained) {
        jump->has_complained = true;
        engine_warn(space->engine, "some threads of %d have no ring, and stop at every call: %s",
                    space->processes.items[0]->pid, err->message);
    }
}

static struct error *lay(struct space *space)
{
    struct positions positions = {0};
    if (!space->jump->dirty.len)
        return NULL;
    positions_gather(space, space->jump, &positions);
    drafts_make(space, &positions);
    struct error *err = laying_commit(space, &positions);
    vec_free(&positions);
    return err;
}

static struct error *update_held(struct space *space)
{
    struct jump *jump = space->jump;
    jump_drain(space, NULL);
    tolls_collect(space);
    jump->is_stale = false;
    patches_drop_orphans(space);
    bool was_refused = jump->refusal;
    equip(space);
    if (jump->refusal && !was_refused) {
        jump->is_reviewed = false;
        posts_review(space);
    }
    struct error *err = lay(space);
    posts_settle(space);
    return err;
}

/* The stubs stay as they are. What they lack is left to traps, and removed probes go unheard. */
static void go_stale(struct space *space)
{
    posts_refuse_changed(space, "one of its process's threads could not be stopped");
    space->jump->is_stale = true;
    posts_settle(space);
}

static struct error *hold(struct space *space)
{
    TRY(hold_begin(space, space->jump->rings != RINGS_RECALLED));
    return fences_raise(space);
}

void jump_update(struct space *space)
{
    if (!space->jump)
        jump_new(space)->refusal = obstacle_of(space);
    struct jump *jump = space->jump;
    /* Code is read and proved here, while the threads still run. */
    posts_review(space);
    bool has_work = jump->changed.len || jump->dirty.len || jump->orphans.len ||
                    jump->wants_rings || jump->rings == RINGS_RECALLED;
    uint64_t began = clock_now();
    AUTO(error) struct error *err = has_work ? hold(space) : NULL;
    if (space->chore == CHORE_JUMP)
        space->chore = CHORE_NONE;
    if (err)
        go_stale(space);
    else if (has_work && space->threads.len && space->chore == CHORE_NONE)
        err = update_held(space);
    if (err && err->number != ESRCH && space->processes.len)
        say("cannot change the jumps in %d: %s", space->processes.items[0]->pid, err->message);
    fences_lower(space);
    hold_end(space);
    if (has_work)
        overhead_charge_pause(space->engine, clock_now() - began);
}

void jump_forget_code(struct space *space, struct span span)
{
    struct jump *jump = space->jump;
    if (!jump)
        return;
    jump_drain(space, NULL);
    posts_forget_code(space, span);
    patches_forget(jump, span);
    for (size_t i = jump->faults.len; i-- > 0;)
        if (span_holds(span, jump->faults.items[i]))
            vec_remove(&jump->faults, i);
    jump_notice(space);
}

void jump_heal_copy(const struct space *space, const struct space *parent)
{
    const struct jump *from = parent->jump;
    if (!from || !from->orphans.len)
        return;
    struct edits edits = {.memory = &space->memory};
    vec_foreach(stub, &from->orphans)
        laying_erase(&edits, *stub);
    error_free(edits_flush(&edits)); /* it can only fail for a child that has died */
    callers_unlist_all(&space->memory, from->tables);
}

void jump_inherit(struct space *space, const struct space *parent)
{
    const struct jump *from = parent->jump;
    space->has_old_stubs = parent->has_old_stubs;
    if (parent->chore == CHORE_JUMP)
        jump_schedule(space);
    if (!from)
        return;
    struct jump *jump = jump_new(space);
    jump->refusal = from->failure ? jump->failure = xstrdup(from->failure) : from->refusal;
    jump->keeper = from->keeper ? keeper_share(from->keeper) : NULL;
    jump->beacon = from->beacon;
    jump->tables = from->tables;
    jump->is_reviewed = from->is_reviewed;
    vec_append(&jump->noticed, &from->noticed);
    vec_append(&jump->interrupted, &from->interrupted);
    vec_append(&jump->faults, &from->faults);
    vec_append(&jump->fences, &from->fences);
    fences_lower(space);
    arenas_inherit(jump, from);
    patches_inherit(jump, from);
    posts_inherit(jump, from);
}

void jump_fall_silent(struct space *space)
{
    jump_drain(space, NULL);
    if (space->jump)
        space->jump->is_silent = true;
}

struct error *jump_withdraw(struct space *space)
{
    struct jump *jump = space->jump;
    if (!jump)
        return NULL;
    struct error *err = fences_raise(space);
    if (!err) {
        vec_foreach(patch, &jump->patches) {
            (*patch)->duties.len = 0;
            patches_touch(jump, *patch);
        }
        space->armed = false; /* so that no site is armed again in its own place */
        err = lay(space);
    }
    /* Only now: if the tracer died, a thread in the middle of a tap would fault with no ring. */
    if (!err)
        shared_deny_rings(space);
    fences_lower(space);
    return err;
}

struct error *jump_unmap(struct space *space)
{
    if (!space->jump)
        return NULL;
    shared_deny_rings(space); /* a parent in vfork was not held before */
    vec_foreach(arena, &space->jump->arenas)
        TRY(space_unmap(space, (struct span){arena->start, arena->start + STUB_ARENA_SIZE}));
    return shared_unmap(space);
}

void jump_forget(struct space *space)
{
    struct jump *jump = space->jump;
    if (!jump)
        return;
    posts_forget(jump);
    patches_forget(jump, (struct span){0, UINT64_MAX});
    arenas_forget(space->engine, jump);
    shared_forget(jump);
    vec_free(&jump->patches);
    vec_free(&jump->orphans);
    vec_free(&jump->interrupted);
    vec_free(&jump->noticed);
    vec_free(&jump->dirty);
    vec_free(&jump->faults);
    vec_free(&jump->fences);
    free(jump->failure);
    free(TAKE(space->jump));
}

#include "engine/trap/sites.h"

#include "base/say.h"
#include "engine/jump/jump.h"
#include "engine/modules.h"
#include "engine/trap/scratch.h"

#include <errno.h>

enum {
    LOOKS_PER_CHECK = 32,
    ENTRIES_PER_CHECK = 1024
};

static trap_word original_of(const struct site *site)
{
    trap_word word;
    memcpy(&word, site->code, sizeof word);
    return word;
}

/*
 * From memory, since the loader can have relocated it. Sites start instructions, so none is inside.
 */
static struct error *read_instruction(const struct space *space, struct site *site)
{
    const struct module *module = module_of_code(space, site->address);
    if (!module && !jump_holds(space, site->address))
        return error_new("it is not in the code of a loaded file");
    size_t size = memory_peek(&space->memory, site->address, site->code, sizeof site->code);
    struct instruction instruction;
    if (!size)
        return error_numbered(ESRCH, "its code cannot be read");
    jump_uncover(space, site->address, site->code, size);
    if (!arch_decode(bytes_of(site->code, size), site->address, &instruction))
        return error_new("its instruction cannot be decoded");
    site->length = instruction.length;
    site->is_native = original_of(site) == ARCH_TRAP;
    struct cursor file =
        cursor_over(module ? module_bytes_at(module, site->address) : (struct bytes){0});
    if (site->is_native && cursor_fixed(&file, sizeof(trap_word)) != ARCH_TRAP)
        return error_new("another tool has a breakpoint there");
    return NULL;
}

struct error *site_get(struct space *space, remote_addr address, struct site **out)
{
    *out = site_find(space, address);
    if (*out)
        return NULL;
    AUTO_FREE struct site *site = NEW(struct site);
    site->address = address;
    TRY(read_instruction(space, site));
    map_put(&space->sites, address, site);
    *out = TAKE(site);
    return NULL;
}

/* The page can have been unmapped, and be something else by now: write only over what we expect. */
static struct error *replace(struct space *space, struct site *site, trap_word from, trap_word to)
{
    trap_word found;
    site->change = ++space->changes;
    if (memory_peek(&space->memory, site->address, &found, sizeof found) != sizeof found)
        return error_numbered(ESRCH, "its code has gone");
    if (found == to)
        return NULL;
    if (found != from)
        return error_new("the program has changed its code there");
    return memory_write(&space->memory, site->address, &to, sizeof to);
}

static void note_in_journal(struct space *space, struct site *site)
{
    if (!site->journal)
        site->journal = watchdog_note(space->engine->watchdog, &space->memory, site->address,
                                      original_of(site), site->turn);
}

static void give_slot(struct space *space, struct site *site)
{
    scratch_assign(space, site);
    if (site->slot || space->steps_in_place || !procfs_is_alive(space->memory.tid))
        return;
    space->steps_in_place = true;
    engine_warn(
        space->engine,
        "the instruction at %#lx in process %d cannot be run from a scratch page. It is stepped as "
        "with "
        "--no-inject: slower, and a killed ptracer can take the process with it",
        site->address, space->memory.tid);
}

void site_prepare(struct space *space, struct site *site)
{
    if (!site->slot && !site->is_native && space->injected && !jump_perch(space, site->address))
        give_slot(space, site);
    if (!site->armed && !jump_perch(space, site->address))
        error_free(memory_write(&space->memory, site->address, site->code, sizeof(trap_word)));
}

struct error *site_arm(struct space *space, struct site *site)
{
    if (site->armed || !space->armed)
        return NULL;
    remote_addr perch = jump_perch(space, site->address);
    if (perch) {
        struct site *proxy;
        TRY(site_get(space, perch, &proxy));
        proxy->stands_for = site->address;
        site->perch = perch;
        TRY(site_arm(space, proxy));
    } else if (!site->is_native) {
        if (!site->slot && space->injected)
            give_slot(space, site);
        note_in_journal(space, site);
        TRY(replace(space, site, original_of(site), ARCH_TRAP));
    }
    site->armed = true;
    return NULL;
}

static struct error *disarm(struct space *space, struct site *site)
{
    if (!site->armed)
        return NULL;
    site->armed = false;
    if (site->perch)
        return disarm(space, site_find(space, site->perch));
    AUTO(error)
    struct error *err = site->is_native ? NULL : replace(space, site, ARCH_TRAP, original_of(site));
    /* If the code has gone or changed, then so has the breakpoint. */
    return err && err->number && err->number != ESRCH ? TAKE(err) : NULL;
}

struct error *site_add_use(struct space *space, remote_addr address, const struct use *use)
{
    struct site *site;
    TRY(site_get(space, address, &site));
    TRY(site_arm(space, site));
    vec_foreach(other, &site->uses)
        if (other->probe == use->probe && other->kind == use->kind && other->slot == use->slot)
            return NULL;
    vec_push(&site->uses, *use);
    return NULL;
}

/* Of the aliases of a function, each channel sees the first. */
static bool is_shadowed(const struct site *site, const struct use *use)
{
    for (const struct use *other = site->uses.items; other < use; other++)
        if (other->kind == use->kind && use->kind == USE_ENTRY && !other->callers.end &&
            other->probe->request.channel == use->probe->request.channel && !other->probe->removed)
            return true;
    return false;
}

bool site_use_is_awake(const struct site *site, size_t index)
{
    const struct use *use = &site->uses.items[index];
    bool rests = use->probe->resting_since && use->kind != USE_RESOLVER && use->kind != USE_LOAD;
    return !use->probe->removed && !rests && !is_shadowed(site, use);
}

static bool is_hooked(const struct space *space, enum hook hook)
{
    if (hook == HOOK_ANY_SYSCALL)
        return space->raw_calls;
    if (hook == HOOK_SIGRETURN)
        return space->handles_trap;
    return hook >= HOOK_LANDING ? space->engine->live_probes : hook;
}

static bool is_wanted(const struct space *space, const struct site *site)
{
    for (size_t i = 0; i < site->uses.len; i++)
        if (!site->uses.items[i].is_logged && site_use_is_awake(site, i))
            return true;
    return site->returns || site->covers || is_hooked(space, site->hook);
}

void site_relax(struct space *space, struct site *site)
{
    if (!site->stands_for && !is_wanted(space, site))
        say_error(disarm(space, site));
}

void site_settle(struct space *space, struct site *site)
{
    if (is_wanted(space, site))
        error_free(site_arm(space, site));
    site_relax(space, site);
}

static void forget(struct space *space, struct site *site)
{
    map_remove(&space->sites, site->address);
    if (site == space->sentinel)
        space->sentinel = NULL;
    if (site->slot)
        scratch_release(space, site);
    watchdog_forget(space->engine->watchdog, site->journal);
    vec_free(&site->uses);
    free(site);
}

/* A byte of a jump can look like a breakpoint, which the guard or the watchdog would then heal. */
void site_lift(struct space *space, struct site *site)
{
    say_error(disarm(space, site));
    if (site->perch)
        forget(space, site_find(space, site->perch));
    if (site->slot)
        scratch_release(space, site);
    watchdog_forget(space->engine->watchdog, site->journal);
    site->perch = site->journal = 0;
}

void sites_sweep(struct space *space)
{
    site_list sites = {0}; /* arming one can add its proxy */
    map_foreach(entry, &space->sites)
        vec_push(&sites, entry->value);
    vec_foreach(each, &sites) {
        struct site *site = *each;
        size_t kept = 0;
        vec_foreach(use, &site->uses)
            if (!use->probe->removed)
                site->uses.items[kept++] = *use;
        site->uses.len = kept;
        site_settle(space, site);
    }
    vec_free(&sites);
}

struct error *sites_disarm_all(struct space *space)
{
    struct error *err = NULL;
    for (unsigned turn = 0; turn < GUARD_TURNS; turn++)
        map_foreach(entry, &space->sites)
            if (((struct site *)entry->value)->turn == turn)
                err = error_first(err, disarm(space, entry->value));
    return err;
}

void sites_forget(struct space *space, struct span span)
{
    site_list gone = {0};
    map_foreach(entry, &space->sites) {
        struct site *site = entry->value;
        if (span_holds(span, site->stands_for ? site->stands_for : site->address))
            vec_push(&gone, site);
    }
    vec_foreach(site, &gone)
        forget(space, *site);
    vec_free(&gone);
}

static void inherit(struct space *space, const struct site *from, uint64_t since)
{
    struct site *site = xmemdup(from, sizeof *site);
    site->returns = site->covers = site->journal = 0;
    vec_unshare(&site->uses);
    map_put(&space->sites, site->address, site);
    if (site->slot)
        scratch_adopt(space, site, site->change > since);
    if (site->is_native || site->perch)
        return;
    if (site->armed || site->change > since)
        note_in_journal(space, site);
    if (site->change > since && site->armed)
        error_free(replace(space, site, original_of(site), ARCH_TRAP));
    else if (site->change > since)
        error_free(replace(space, site, ARCH_TRAP, original_of(site)));
}

void sites_inherit(struct space *space, const struct space *parent, uint64_t since)
{
    map_reserve(&space->sites, parent->sites.len);
    map_foreach(entry, &parent->sites)
        inherit(space, entry->value, since);
    if (parent->sentinel)
        space->sentinel = site_find(space, parent->sentinel->address);
}

void sites_heal_copy(struct space *space, const struct space *parent)
{
    map_foreach(entry, &parent->sites) {
        struct site copy = *(struct site *)entry->value;
        say_error(disarm(space, &copy));
    }
}

static bool holds_trap(const struct site *site)
{
    return site && site->armed && !site->is_native && !site->perch;
}

static bool is_lost(const struct space *space, const struct site *site)
{
    trap_word found = ARCH_TRAP;
    if (holds_trap(site))
        memory_peek(&space->memory, site->address, &found, sizeof found);
    return found != ARCH_TRAP && found == original_of(site);
}

/* Each call goes on from where the last one left off. */
static bool has_lost_any(struct space *space)
{
    size_t looks = 0;
    for (size_t i = 0; i < space->sites.cap && i < ENTRIES_PER_CHECK && looks < LOOKS_PER_CHECK;
         i++) {
        const struct site *site = space->sites.entries[space->next_look++ % space->sites.cap].value;
        if (!holds_trap(site) || !site->uses.len)
            continue;
        if (is_lost(space, site))
            return true;
        looks++;
    }
    return is_lost(space, space->sentinel);
}

/* A library that is being unloaded can have made way for something else already. */
static bool is_mapped(const struct space *space, const struct maps *maps, const struct site *site)
{
    const struct module *module = module_of_code(space, site->address);
    const struct mapping *mapping = maps_find(maps, site->address);
    return mapping && mapping->executable && mapping->inode == (module ? module->inode : 0);
}

void sites_check(struct space *space)
{
    jump_check(space);
    if (!space->armed || !space->processes.len || !has_lost_any(space))
        return;
    SCOPED(maps) struct maps maps = {0};
    error_free(maps_read(space->memory.tid, &maps));
    bool has_lost = false;
    map_foreach(entry, &space->sites) {
        struct site *site = entry->value;
        if (is_lost(space, site) && is_mapped(space, &maps, site)) {
            has_lost = true;
            error_free(replace(space, site, original_of(site), ARCH_TRAP));
        }
    }
    if (has_lost)
        engine_warn(space->engine,
                    "process %d lost its breakpoints for a moment, so some calls may be missing",
                    space->processes.items[0]->pid);
}

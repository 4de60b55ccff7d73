#include "engine/probes.h"

#include "engine/bindings.h"
#include "engine/jump/jump.h"
#include "engine/modules.h"
#include "engine/overhead.h"
#include "engine/shelf.h"
#include "engine/trap/sites.h"

#include <errno.h>

struct probe *engine_add_probe(struct engine *engine, const struct probe_request *request)
{
    struct probe *probe = NEW(struct probe);
    probe->request = *request;
    probe->gauge.is_exempt = request->never_rests;
    probe->serial = ++engine->version;
    vec_push(&shelf_entry(engine, request->image)->probes, probe);
    engine->live_probes++;
    engine->swept = false;
    return probe;
}

void engine_remove_probe(struct engine *engine, struct probe *probe)
{
    overhead_report(engine, probe);
    probe->removed = true;
    vec_push(&engine->removed, probe);
    engine->version++;
    engine->swept = false;
}

bool probe_was_armed(const struct probe *probe)
{
    return probe->was_armed;
}

void probe_miss(struct engine *engine, struct probe *probe, const char *reason)
{
    uint64_t complaint = map_hash(reason, strlen(reason));
    if (complaint != probe->complaint && !probe->removed)
        engine->listener.missed(engine->listener.context, probe->request.owner, reason);
    probe->complaint = complaint;
}

void probe_fall_back(struct engine *engine, struct probe *probe, const char *reason)
{
    if (!probe->has_fallen_back)
        engine->listener.fell_back(engine->listener.context, probe->request.owner, reason);
    probe->has_fallen_back = true;
}

static void note_place(struct probe *probe, remote_addr address)
{
    for (size_t i = 0; i < probe->place_count && i < COUNT(probe->places); i++)
        if (probe->places[i] == address)
            return;
    if (probe->place_count < COUNT(probe->places))
        probe->places[probe->place_count] = address;
    probe->place_count++;
}

/* Probes rest often, and a sweep of a hundred thousand sites would cost more than it saves. */
void probe_note_rest(struct engine *engine, const struct probe *probe)
{
    if (probe->place_count > COUNT(probe->places)) {
        engine->version++;
        engine->swept = false;
        return;
    }
    vec_foreach(space, &engine->spaces) {
        for (size_t i = 0; i < probe->place_count; i++) {
            struct site *site = site_find(*space, probe->places[i]);
            if (site) {
                site_settle(*space, site);
                jump_notice_site(*space, site->address);
            }
        }
    }
}

void probe_use(struct space *space, remote_addr address, const struct use *use)
{
    AUTO(error) struct error *err = site_add_use(space, address, use);
    if (err && err->number != ESRCH)
        probe_miss(space->engine, use->probe, err->message);
    note_place(use->probe, address);
    jump_notice_site(space, address);
    use->probe->was_armed |= !err && use->kind != USE_RESOLVER;
}

void probe_use_function(struct space *space, struct probe *probe, remote_addr address,
                        remote_addr bias)
{
    const struct module *module = module_of_code(space, address);
    /* Go's check for room on the stack runs again once it has made some. */
    size_t skipped = module && space->has_go && image_is_go(module->image)
                         ? arch_go_prologue(module_bytes_at(module, address))
                         : 0;
    probe_use(space, address + skipped,
              &(struct use){.kind = USE_ENTRY, .probe = probe, .bias = bias, .function = address});
}

static void place(struct space *space, const struct module *module, struct probe *probe)
{
    remote_addr address = module->bias + probe->request.address;
    switch (probe->request.kind) {
    case PROBE_FUNCTION:
        return probe_use_function(space, probe, address, module->bias);
    case PROBE_POINT:
        return probe_use(space, address,
                         &(struct use){.kind = USE_POINT, .probe = probe, .bias = module->bias});
    case PROBE_IFUNC:
        return bindings_place_ifunc(space, module, probe);
    case PROBE_IMPORT:
        return bindings_place_import(space, module, probe);
    }
}

void probes_place(struct space *space)
{
    struct engine *engine = space->engine;
    if (!space->armed)
        return;
    bool changed = space->version != engine->version;
    space->version = engine->version;
    /* New uses first, so that a site which both an old and a new probe want is never disarmed. */
    vec_foreach(module, &space->layout.modules) {
        const struct shelved *entry = shelf_entry(engine, module->image);
        size_t first = entry->probes.len;
        while (first && entry->probes.items[first - 1]->serial > module->placed)
            first--;
        for (size_t i = first; i < entry->probes.len; i++) {
            module->placed = entry->probes.items[i]->serial;
            if (!entry->probes.items[i]->removed)
                place(space, module, entry->probes.items[i]);
        }
    }
    if (changed)
        sites_sweep(space);
    if (changed || space->jump)
        jump_notice(space);
}

static void forget_removed(struct shelved *entry)
{
    size_t kept = 0;
    vec_foreach(probe, &entry->probes)
        if (!(*probe)->removed)
            entry->probes.items[kept++] = *probe;
    entry->probes.len = kept;
}

static void release(struct engine *engine, struct probe *probe)
{
    engine->listener.released(engine->listener.context, probe->request.owner);
    budget_forget(&engine->budget, &probe->gauge);
    jump_forget_probe(probe);
    free(probe);
    /* The last takes with it the hooks that only open calls need. */
    if (--engine->live_probes == 0) {
        engine->version++;
        engine->swept = false;
    }
}

static void release_idle(struct engine *engine)
{
    size_t kept = 0;
    engine->has_idle_probes = false;
    for (size_t i = 0; i < engine->removed.len; i++) {
        struct probe *probe = engine->removed.items[i];
        if (probe->open_calls || probe->recipes)
            engine->removed.items[kept++] = probe;
        else
            release(engine, probe);
    }
    engine->removed.len = kept;
}

void probes_settle(struct engine *engine)
{
    while (!engine->swept || engine->has_idle_probes) {
        if (engine->swept) {
            release_idle(engine);
            continue;
        }
        engine->swept = true;
        vec_foreach(space, &engine->spaces) {
            probes_place(*space);
            if (!(*space)->armed)
                sites_sweep(*space);
        }
        if (engine->removed.len)
            map_foreach(entry, &engine->entries)
                forget_removed(entry->value);
        engine->has_idle_probes = engine->removed.len;
    }
}

void probes_free(struct engine *engine)
{
    map_foreach(each, &engine->entries)
        vec_foreach(probe, &((struct shelved *)each->value)->probes)
            if (!(*probe)->removed)
                engine_remove_probe(engine, *probe);
    probes_settle(engine);
    vec_free(&engine->removed);
}

#include "engine/bindings.h"

#include "engine/modules.h"
#include "engine/probes.h"
#include "engine/shelf.h"
#include "engine/trap/sites.h"

/*
 * What the loader has put in a slot, or 0 if the slot still leads to the lazy binder, or nowhere.
 */
static remote_addr bound_value(const struct space *space, const struct module *module,
                               remote_addr slot)
{
    remote_addr value = 0;
    struct cursor file = cursor_over(module_bytes_at(module, slot));
    file_addr initial = cursor_fixed(&file, sizeof value);
    memory_read(&space->memory, slot, &value, sizeof value);
    bool untouched = initial < module->span.end - module->bias &&
                     (value == initial || value == initial + module->bias);
    return untouched || !module_of_code(space, value) ? 0 : value;
}

static bool binds_ifunc(const struct binding *binding, bool in_own_module,
                        const struct probe_request *request)
{
    if (!binding->symbol)
        return in_own_module && binding->resolver == request->address;
    return request->symbol && !strcmp(binding->symbol, request->symbol);
}

void bindings_place_ifunc(struct space *space, const struct module *module, struct probe *probe)
{
    remote_addr resolver = module->bias + probe->request.address;
    probe_use(space, resolver,
              &(struct use){USE_RESOLVER, probe, .bias = module->bias, .function = resolver});
    vec_foreach(user, &space->layout.modules) {
        size_t count;
        const struct binding *bindings = image_bindings(user->image, &count);
        for (size_t i = 0; i < count; i++) {
            if (!binds_ifunc(&bindings[i], user == module, &probe->request))
                continue;
            remote_addr value = bound_value(space, user, user->bias + bindings[i].slot);
            const struct module *owner = value ? module_of_code(space, value) : NULL;
            /* Another module can define the same name. The vDSO has no inode. */
            if (owner && value != resolver &&
                (owner == module || !owner->inode || !bindings[i].symbol))
                probe_use_function(space, probe, value, module->bias);
        }
    }
}

static const code_matches *slot_uses(struct shelved *entry)
{
    if (entry->has_slot_uses)
        return &entry->slot_uses;
    entry->has_slot_uses = true;
    size_t count;
    struct span slots = {UINT64_MAX, 0};
    const struct binding *bindings = image_bindings(entry->image, &count);
    for (size_t i = 0; i < count; i++) {
        if (bindings[i].is_import && bindings[i].slot < slots.start)
            slots.start = bindings[i].slot;
        if (bindings[i].is_import && bindings[i].slot >= slots.end)
            slots.end = bindings[i].slot + 1;
    }
    const struct segment *segments = image_segments(entry->image, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].executable)
            arch_find_slot_uses(image_bytes_at(entry->image, segments[i].address),
                                segments[i].address, slots, &entry->slot_uses);
    return &entry->slot_uses;
}

void bindings_follow_load(struct space *space, const struct use *use)
{
    const struct module *module = layout_find(&space->layout, use->slot);
    remote_addr callee = module ? bound_value(space, module, use->slot) : 0;
    struct use entry = {USE_ENTRY, use->probe, use->bias, callee, use->slot, .callers = {0, 0}};
    if (callee) {
        entry.callers = module->text;
        probe_use(space, callee, &entry);
    }
}

static void place_on_slot_use(struct space *space, const struct module *module, struct probe *probe,
                              const struct code_match *match)
{
    remote_addr address = module->bias + match->address;
    struct instruction instruction;
    if (!arch_decode(module_bytes_at(module, address), address, &instruction))
        return;
    struct use use = {USE_LOAD,         probe, module->bias, address, module->bias + match->detail,
                      .callers = {0, 0}};
    if (instruction.flow != FLOW_NEXT)
        use.kind = instruction.flow == FLOW_INDIRECT_CALL ? USE_CALL : USE_ENTRY;
    if (use.kind == USE_LOAD && bound_value(space, module, use.slot))
        bindings_follow_load(space, &use);
    else
        probe_use(space, address, &use);
}

void bindings_place_import(struct space *space, const struct module *module, struct probe *probe)
{
    size_t count;
    const struct binding *bindings = image_bindings(module->image, &count);
    const code_matches *uses = slot_uses(shelf_entry(space->engine, module->image));
    for (size_t i = 0; i < count; i++) {
        if (!bindings[i].is_import || strcmp(bindings[i].symbol, probe->request.symbol) != 0)
            continue;
        probe->was_armed = true; /* if nothing uses the slot, no call is missed */
        vec_foreach(match, uses)
            if (match->detail == bindings[i].slot)
                place_on_slot_use(space, module, probe, match);
    }
}

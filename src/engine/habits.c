#include "engine/habits.h"

#include "engine/modules.h"

static void search(const struct module *module, struct span extent, remote_addr entry,
                   bool with_fragments, struct habits *habits)
{
    struct instruction step = {0};
    for (remote_addr at = extent.start; at < extent.end; at += step.length) {
        struct span fragment;
        if (!arch_decode(module_bytes_at(module, at), at, &step)) {
            habits->loops = habits->leaves = true;
            return;
        }
        habits->leaves |= step.flow == FLOW_INDIRECT_JUMP;
        if (step.flow != FLOW_BRANCH && step.flow != FLOW_JUMP)
            continue;
        habits->loops |= step.target == entry;
        if (span_holds(extent, step.target))
            continue;
        habits->leaves = true;
        /* A `.cold` fragment is reached by a branch, and another function by a plain jump. */
        if (with_fragments && step.flow == FLOW_BRANCH &&
            module_code_extent(module, step.target, &fragment))
            search(module, fragment, entry, false, habits);
    }
    habits->leaves |= step.flow == FLOW_NEXT || step.flow == FLOW_BRANCH;
}

const struct habits *habits_of(const struct space *space, const struct call *call)
{
    static const struct habits passing_on = {.known = true, .leaves = true};
    struct habits *habits = &call->probe->habits;
    if (call->probe->request.kind == PROBE_IMPORT)
        return &passing_on;
    if (habits->known && call->probe->request.kind != PROBE_IFUNC)
        return habits;
    const struct module *module = module_of_code(space, call->function);
    struct span extent;
    *habits = (struct habits){.known = true, .loops = true, .leaves = true};
    if (module && module_code_extent(module, call->function, &extent)) {
        *habits = (struct habits){.known = true, .size = extent.end - call->function};
        search(module, extent, call->site, true, habits);
    }
    return habits;
}

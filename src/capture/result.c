/*
 * A compiler that sees every caller of a function drops a result that none of them uses, and DWARF
 * does not record it. The result is there if some caller is seen to take it.
 */
#include "capture/placement.h"

enum {
    DEPTH_MAX = 3,    /* of results that are handed on, and of calls that may make them */
    CALLERS_MAX = 24, /* that are looked at */
};

/**
 * A caller can keep a value of its own in a register that it knows the callee leaves alone, so its
 * use of one says nothing unless the callee can change it.
 */
static uint64_t registers_changed(struct image *image, file_addr address, int depth)
{
    const struct function *function = function_holding(image, address);
    if (!function || !function->is_local)
        return UINT64_MAX;
    departures exits = {0};
    uint64_t changed = abi_survey_function(function_code(function), function->address, &exits);
    for (size_t i = 0; i < exits.len && depth < DEPTH_MAX && changed != UINT64_MAX; i++)
        changed |= registers_changed(image, exits.items[i].target, depth + 1);
    vec_free(&exits);
    return changed;
}

static uint64_t registers_kept(const struct function *function, enum result_doubt doubt,
                               uint64_t wanted, int depth, struct arena *arena);

static uint64_t registers_returned(const struct function *function, uint64_t wanted, int depth,
                                   struct arena *arena)
{
    struct prototype prototype;
    if (!wanted || depth == DEPTH_MAX ||
        !function_prototype(function, (struct images){0}, arena, &prototype))
        return 0;
    struct placement placement = placement_of(function, &prototype, arena);
    wanted &= location_registers(placement.result);
    if (!wanted || placement.result.pieces->kind != PIECE_REGISTER)
        return 0;
    return registers_kept(function, placement.result_doubt, wanted, depth + 1, arena);
}

/** Which of `wanted` the code around `from` takes from `function`. Sets `*calls` if it calls. */
static uint64_t taken_by_caller(const struct function *function, file_addr from, uint64_t wanted,
                                int depth, struct arena *arena, bool *calls)
{
    struct span extent;
    if (!image_code_extent(function->image, from, &extent))
        return 0;
    struct cursor rest = cursor_over(image_bytes_at(function->image, extent.start));
    struct bytes code = cursor_bytes(&rest, extent.end - extent.start);
    departures exits = {0};
    abi_survey_function(code, extent.start, &exits);
    struct register_fate all = {0};
    vec_foreach(exit, &exits) {
        if (image_branch_target(function->image, exit->target) != function->address)
            continue;
        struct register_fate fate = {.returned = wanted};
        if (exit->resumes)
            fate = abi_follow_registers(code, exit->resumes - extent.start);
        all.read |= fate.read;
        all.returned |= fate.returned;
        *calls = true;
    }
    vec_free(&exits);
    const struct function *caller = function_holding(function->image, from);
    if (caller && caller->address != function->address)
        all.read |= registers_returned(caller, wanted & all.returned & ~all.read, depth, arena);
    return all.read & wanted;
}

static uint64_t registers_kept(const struct function *function, enum result_doubt doubt,
                               uint64_t wanted, int depth, struct arena *arena)
{
    if (doubt == RESULT_CERTAIN)
        return wanted;
    size_t count;
    const file_addr *callers = function_branches(function, abi_find_branches, &count);
    uint64_t taken = 0;
    bool is_called = false;
    for (size_t i = 0; i < count && i < CALLERS_MAX && taken != wanted; i++)
        taken |= taken_by_caller(function, callers[i], wanted & ~taken, depth, arena, &is_called);
    /* With no direct call, its address was taken, and that binds it to the convention. */
    if (doubt == RESULT_MAY_BE_DROPPED && !is_called && count <= CALLERS_MAX && !function->is_clone)
        return wanted;
    return taken & registers_changed(function->image, function->address, 0);
}

struct location placement_result(const struct function *function, const struct placement *placement,
                                 struct arena *arena)
{
    struct location result = placement->result;
    enum result_doubt doubt = placement->result_doubt;
    if (doubt == RESULT_CERTAIN || !result.count)
        return result;
    uint64_t wanted = location_registers(result);
    if (result.pieces->kind == PIECE_REGISTER &&
        registers_kept(function, doubt, wanted, 0, arena) == wanted)
        return result;
    return location_missing(doubt == RESULT_MAY_BE_DROPPED ? VALUE_UNUSED_RESULT
                                                           : VALUE_UNKNOWN_PLACE);
}

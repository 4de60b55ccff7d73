/*
 * The places that a calling convention gives a prototype. DWARF never says that a struct is packed,
 * and on the stack only one that is not gets padding before it. So each way of reading the
 * prototype is tried against the evidence, and a place is known if all that survive agree on it.
 */
#include "capture/placement.h"

enum {
    FORKS_MAX = 256
};

struct readings {
    struct inquiry *inquiry;
    struct location *places; /* of the reading that is being tried */
    struct placement *agreed;
    size_t survivors, forks;
    bool doubts_padding; /* within a struct, as a sign that it is not packed: #pragma pack leaves
                            some */
};

static bool fits_code(struct readings *readings, const struct abi_call *call)
{
    const struct prototype *prototype = readings->inquiry->prototype;
    return !readings->forks || !prototype->has_locations || prototype->is_variadic ||
           !abi_knows_stack(call) ||
           !usage_strays(&readings->inquiry->usage, readings->places, prototype->count);
}

static void keep(struct readings *readings, struct abi_call call)
{
    struct placement *agreed = readings->agreed;
    if (!readings->survivors++)
        agreed->rest = call;
    else
        abi_lose_stack(&agreed->rest);
    for (size_t i = 0; i < readings->inquiry->prototype->count; i++) {
        if (readings->survivors == 1)
            agreed->parameters[i] = readings->places[i];
        else if (!same_places(agreed->parameters[i], readings->places[i]))
            agreed->parameters[i] = location_missing(VALUE_UNKNOWN_PLACE);
    }
}

static void try_from(struct readings *readings, size_t index, struct abi_call call);

static void try_place(struct readings *readings, size_t index, struct location place,
                      struct abi_call rest)
{
    bool is_at_issue = readings->forks && place.count && place.pieces->kind == PIECE_FRAME;
    readings->places[index] = place;
    if (!is_at_issue || !tracked_differs(readings->inquiry->tracked[index], place))
        try_from(readings, index + 1, rest);
}

static void try_from(struct readings *readings, size_t index, struct abi_call call)
{
    const struct prototype *prototype = readings->inquiry->prototype;
    if (index == prototype->count) {
        if (fits_code(readings, &call))
            keep(readings, call);
        return;
    }
    const struct ctype *type = prototype->parameters[index].type;
    struct abi_call packed_call = call;
    struct location tracked = readings->inquiry->tracked[index], packed = {0};
    bool is_seen = tracked.count == 1 && tracked.pieces->kind == PIECE_FRAME;
    struct location padded = (is_seen ? abi_next_seen_on_stack : abi_next)(&call, type);
    if (type->kind == CTYPE_STRUCT && type->alignment > ABI_WORD && padded.count) {
        struct ctype packed_type = *type;
        packed_type.alignment = ABI_WORD;
        packed = abi_next(&packed_call, &packed_type);
    }
    bool forks = packed.count && !same_places(packed, padded);
    if (forks && ++readings->forks > FORKS_MAX) {
        abi_lose_stack(&call);
        try_place(readings, index, location_missing(VALUE_UNKNOWN_PLACE), call);
        return;
    }
    try_place(readings, index, padded, call);
    bool is_confirmed = same_places(prototype->parameters[index].later_slot, padded);
    if (forks && ((type->may_be_packed && !is_confirmed) || readings->doubts_padding))
        try_place(readings, index, packed, packed_call);
}

struct placement convention_places(struct inquiry *inquiry, enum abi_dialect dialect)
{
    const struct prototype *prototype = inquiry->prototype;
    struct placement usual = {ARENA_NEW(inquiry->arena, struct location, prototype->count),
                              .keeps_convention = true};
    usual.result = abi_begin(&usual.rest, dialect, prototype->result, inquiry->arena);
    struct readings readings = {
        inquiry, ARENA_NEW(inquiry->arena, struct location, prototype->count), .agreed = &usual};
    try_from(&readings, 0, usual.rest);
    readings.doubts_padding = true;
    if (!readings.survivors)
        try_from(&readings, 0, usual.rest);
    /* The evidence is against the convention itself, and any reading will show that. */
    for (size_t i = 0; i < prototype->count && !readings.survivors; i++)
        usual.parameters[i] = abi_next(&usual.rest, prototype->parameters[i].type);
    return usual;
}

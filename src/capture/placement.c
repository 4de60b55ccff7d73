/*
 * Where a function's arguments are at its first instruction. Neither source is enough alone. DWARF
 * often names a slot that the prologue has yet to fill, and the calling convention does not bind a
 * compiler that sees every caller:
 *
 *   gcc    changes only clones, which it renames, but says nothing of attributes such as ms_abi.
 *   LLVM   changes any local function, and keeps its name, and even to an exported one passes
 *          nothing for a parameter that it never uses. From version 15, it marks a function that
 *          has lost a parameter or its result.
 *   rustc  says nothing of extern "C", or of repr(C), which changes how a struct is passed.
 *
 * So the convention is used where it is certain or borne out, and otherwise what DWARF tracks.
 */
#include "capture/placement.h"

enum {
    CLANG_WITH_STANDARD_ABI = 18
};

static bool dwarf_refutes(const struct inquiry *inquiry, const struct placement *usual)
{
    for (size_t i = 0; i < inquiry->prototype->count; i++)
        if (tracked_differs(inquiry->tracked[i], usual->parameters[i]))
            return true;
    return false;
}

/** Whether the code uses a register that this convention leaves empty. */
static bool code_refutes(struct inquiry *inquiry, const struct placement *usual)
{
    uint64_t filled = location_registers(usual->rest.result_at_entry);
    for (size_t i = 0; i < inquiry->prototype->count; i++)
        filled |= location_registers(usual->parameters[i]);
    return !inquiry->prototype->is_variadic && abi_knows_registers(&usual->rest) &&
           usage_exceeds(&inquiry->usage, filled);
}

/*
 * With -fno-var-tracking, DWARF gives only the register that a parameter ends up in. If the code
 * finds a value there, and ignores the convention's, then that is where it was passed.
 */
static bool untracked_code_refutes(struct inquiry *inquiry, const struct placement *usual)
{
    bool is_all_in_frame = true;
    for (size_t i = 0; i < inquiry->prototype->count; i++) {
        struct location home = inquiry->prototype->parameters[i].location;
        const struct piece *passed = usual->parameters[i].pieces;
        is_all_in_frame &= home.count && !location_registers(home);
        if (home.count == 1 && home.pieces->kind == PIECE_REGISTER &&
            abi_argument_rank(home.pieces->reg) && usual->parameters[i].count == 1 &&
            usage_reads(&inquiry->usage, home.pieces) && !usage_reads(&inquiry->usage, passed))
            return true;
    }
    return !is_all_in_frame && code_refutes(inquiry, usual);
}

/** Before DWARF 5, nothing says that a member is _Atomic, for which clang avoids registers. */
static bool code_refutes_structs(struct inquiry *inquiry, const struct placement *usual)
{
    const struct prototype *prototype = inquiry->prototype;
    bool has_one = prototype->result->kind == CTYPE_STRUCT && !usual->rest.result_at_entry.count;
    for (size_t i = 0; i < prototype->count; i++)
        has_one |= prototype->parameters[i].type->kind == CTYPE_STRUCT &&
                   location_registers(usual->parameters[i]);
    if (!has_one || prototype->language != LANGUAGE_C || prototype->is_variadic)
        return false;
    return code_refutes(inquiry, usual) ||
           (abi_knows_stack(&usual->rest) &&
            usage_strays(&inquiry->usage, usual->parameters, prototype->count));
}

/** For a function whose convention the compiler could not change unasked. */
static bool has_asked_for_another(struct inquiry *inquiry, const struct placement *usual)
{
    const struct prototype *prototype = inquiry->prototype;
    if (prototype->llvm_version)
        return (!prototype->is_optimised && dwarf_refutes(inquiry, usual)) ||
               code_refutes_structs(inquiry, usual);
    return dwarf_refutes(inquiry, usual) ||
           (!prototype->is_optimised && untracked_code_refutes(inquiry, usual));
}

/** Whether the code uses a parameter's place, and DWARF has no other one there to explain that. */
static bool is_used_unexplained(struct inquiry *inquiry, size_t index, const struct piece *piece)
{
    for (size_t i = 0; i < inquiry->prototype->count; i++)
        if (i != index && location_registers(inquiry->tracked[i]) & piece_registers(piece))
            return false;
    return usage_reads(&inquiry->usage, piece);
}

/** The pieces of the convention that DWARF confirms, or that the code is seen to use. */
static struct location borne_out(struct inquiry *inquiry, size_t index, struct location usual,
                                 bool trusts_use)
{
    struct piece *pieces = ARENA_NEW(inquiry->arena, struct piece, usual.count);
    struct location kept = {pieces, 0, VALUE_OPTIMISED_OUT};
    for (size_t i = 0; i < usual.count; i++) {
        const struct piece *piece = &usual.pieces[i];
        enum verdict verdict = tracked_verdict(inquiry->tracked[index], piece);
        /* On the stack, it would be used just the same if it lay a word further on. */
        bool may_be_shifted = verdict == VERDICT_DIFFERS && piece->kind == PIECE_FRAME;
        if (verdict == VERDICT_AGREES ||
            (trusts_use && !may_be_shifted && is_used_unexplained(inquiry, index, piece)))
            pieces[kept.count++] = *piece;
    }
    return kept;
}

/** LLVM gives a struct its place in memory even if it is unused and callers leave that empty. */
static void drop_unused_copies(struct inquiry *inquiry, size_t index)
{
    struct location *tracked = &inquiry->tracked[index];
    bool is_rust = inquiry->prototype->language == LANGUAGE_RUST;
    struct piece *pieces = (struct piece *)tracked->pieces;
    size_t kept = 0;
    for (size_t i = 0; i < tracked->count; i++) {
        enum piece_kind kind = pieces[i].kind;
        bool is_copy = kind == PIECE_FRAME ||
                       (is_rust && (kind == PIECE_RELATIVE || kind == PIECE_FRAME_POINTER));
        if (!is_copy || usage_reads(&inquiry->usage, &pieces[i]))
            pieces[kept++] = pieces[i];
    }
    tracked->count = kept;
}

/** LLVM drops parameters but never reorders them, so disorder shows that one has been assigned. */
static bool is_in_order(const struct location *tracked, size_t count)
{
    unsigned latest[2] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < tracked[i].count; j++) {
            const struct piece *piece = &tracked[i].pieces[j];
            if (!piece_registers(piece))
                continue;
            unsigned *last = &latest[abi_register_is_float(piece->reg)];
            if (abi_argument_rank(piece->reg) <= *last)
                return false;
            *last = abi_argument_rank(piece->reg);
        }
    }
    return true;
}

/**
 * Later arguments move up into the places of one that is dropped. So that all the places are used
 * shows that none was dropped only if every argument has a place, and no others are used.
 */
static bool use_shows_all_passed(struct inquiry *inquiry, const struct placement *usual)
{
    if (!abi_knows_registers(&usual->rest) || !abi_knows_stack(&usual->rest))
        return inquiry->prototype->has_dropped_nothing;
    return !code_refutes(inquiry, usual);
}

/** Cuts the convention's places down to what is passed, and returns whether it is kept. */
static bool weigh_for_llvm(struct inquiry *inquiry, struct placement *placement)
{
    const struct prototype *prototype = inquiry->prototype;
    bool is_exported = !inquiry->function->is_local && !inquiry->function->is_clone;
    bool differs = dwarf_refutes(inquiry, placement), is_intact = !differs;
    bool trusts_use = is_exported || use_shows_all_passed(inquiry, placement);
    for (size_t i = 0; i < prototype->count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        struct location usual = placement->parameters[i];
        if (parameter->type->kind == CTYPE_STRUCT || parameter->type->size > ABI_WORD)
            drop_unused_copies(inquiry, i);
        if (!usual.count)
            continue;
        placement->parameters[i] = borne_out(inquiry, i, usual, trusts_use);
        is_intact &=
            placement->parameters[i].count == usual.count &&
            (parameter->tracking == TRACKING_FIXED || parameter->tracking == TRACKING_LISTED);
    }
    bool is_ordered = is_in_order(inquiry->tracked, prototype->count);
    for (size_t i = 0; i < prototype->count && !is_ordered; i++)
        inquiry->tracked[i] = location_missing(VALUE_UNKNOWN_PLACE);
    return is_intact || (is_exported && (prototype->language != LANGUAGE_RUST || !differs));
}

/**
 * Whether `places` has a parameter in a register, though the prologue stores it in the frame
 * without reading that one, or stores only its address.
 */
static bool prologue_refutes(struct inquiry *inquiry, const struct location *places)
{
    for (size_t i = 0; i < inquiry->prototype->count; i++) {
        const struct parameter *parameter = &inquiry->prototype->parameters[i];
        const struct piece *home = parameter->location.pieces;
        if (parameter->tracking != TRACKING_FIXED || parameter->location.count != 1 ||
            (home->kind != PIECE_FRAME && home->kind != PIECE_FRAME_POINTER) || home->offset >= 0)
            continue;
        for (size_t j = 0; j < places[i].count; j++)
            if (places[i].pieces[j].kind == PIECE_REGISTER &&
                (home->kind == PIECE_FRAME_POINTER ||
                 !usage_reads(&inquiry->usage, &places[i].pieces[j])))
                return true;
    }
    return false;
}

/** Unless the evidence is against `dialect`, keeps only the places that it shares with `rust`. */
static void allow_for(struct inquiry *inquiry, enum abi_dialect dialect,
                      const struct placement *rust, struct placement *placement)
{
    struct placement other = convention_places(inquiry, dialect);
    bool is_refuted = !prologue_refutes(inquiry, rust->parameters) &&
                      (dwarf_refutes(inquiry, &other) || code_refutes(inquiry, &other) ||
                       prologue_refutes(inquiry, other.parameters));
    /* A function has one convention, but what is shown of one struct says nothing of another. */
    bool is_extern_c = dialect == ABI_STANDARD;
    for (size_t i = 0; i < inquiry->prototype->count && !is_refuted; i++)
        if ((other.parameters[i].count || !is_extern_c) &&
            !same_places(rust->parameters[i], other.parameters[i]))
            placement->parameters[i] = inquiry->tracked[i];
    if (is_refuted && (is_extern_c || other.rest.result_at_entry.count))
        return;
    if ((other.result.count || !is_extern_c) && !same_places(rust->result, other.result))
        placement->result_doubt = RESULT_MAY_BE_ELSEWHERE;
}

static void weigh_result(struct inquiry *inquiry, bool was_free, bool is_foreign,
                         struct placement *placement)
{
    const struct function *function = inquiry->function;
    const struct piece *result = placement->result.pieces;
    struct location hidden = placement->rest.result_at_entry;
    bool is_word = placement->result.count == 1 && result->kind == PIECE_REGISTER &&
                   inquiry->prototype->result->kind != CTYPE_STRUCT && result->size <= ABI_WORD;
    /* gcc's propagation of constants leaves the result alone. */
    bool may_be_dropped = was_free && (inquiry->prototype->llvm_version || function->is_part ||
                                       strstr(function->symbol ?: "", ".isra"));
    if (is_foreign && !is_word) {
        placement->result = location_missing(VALUE_UNKNOWN_PLACE);
    } else if (was_free && placement->keeps_convention && hidden.count &&
               usage_reads(&inquiry->usage, hidden.pieces)) {
        placement->result = hidden;
        placement->result_is_from_entry = true;
    } else if (may_be_dropped) {
        placement->result_doubt = RESULT_MAY_BE_DROPPED;
    }
}

static void weigh(struct inquiry *inquiry, struct placement *placement)
{
    const struct function *function = inquiry->function;
    const struct prototype *prototype = inquiry->prototype;
    struct placement usual = *placement;
    usual.parameters = arena_copy(inquiry->arena, placement->parameters,
                                  prototype->count * sizeof *usual.parameters);
    bool is_optimised_by_llvm = prototype->llvm_version && prototype->is_optimised;
    bool was_free = function->is_clone || (function->is_local && is_optimised_by_llvm);
    bool is_foreign = prototype->has_own_convention || prototype->language == LANGUAGE_OTHER ||
                      (!was_free && has_asked_for_another(inquiry, placement));
    placement->keeps_convention = is_optimised_by_llvm && !function->is_weak && !is_foreign
                                      ? weigh_for_llvm(inquiry, placement)
                                      : !is_foreign && !was_free;
    for (size_t i = 0; i < prototype->count; i++) {
        /* Another convention may give a register's argument a home in the caller's frame. */
        if (is_foreign)
            placement->parameters[i] = tracked_at_entry(prototype, i, false, inquiry->arena);
        else if (!placement->keeps_convention || !usual.parameters[i].count)
            placement->parameters[i] = inquiry->tracked[i];
    }
    weigh_result(inquiry, was_free, is_foreign, placement);
    if (prototype->language == LANGUAGE_RUST && !is_foreign) {
        allow_for(inquiry, ABI_STANDARD, &usual, placement);
        allow_for(inquiry, ABI_RUST_REPR_C, &usual, placement);
    }
}

static enum abi_dialect dialect_of(const struct prototype *prototype)
{
    if (prototype->language == LANGUAGE_RUST)
        return ABI_RUST;
    if (!prototype->llvm_version)
        return ABI_STANDARD;
    return prototype->llvm_version < CLANG_WITH_STANDARD_ABI ? ABI_OLD_CLANG : ABI_CLANG;
}

struct placement placement_of(const struct function *function, const struct prototype *prototype,
                              struct arena *arena)
{
    struct location *tracked = ARENA_NEW(arena, struct location, prototype->count);
    bool is_go = prototype->language == LANGUAGE_GO;
    bool is_inlined = function->kind == FUNCTION_INLINED;
    for (size_t i = 0; i < prototype->count; i++)
        tracked[i] = is_go        ? location_missing(VALUE_GO_CONVENTION)
                     : is_inlined ? tracked_in_copy(prototype, i, arena)
                                  : tracked_at_entry(prototype, i, true, arena);
    if (is_go || is_inlined)
        return (struct placement){
            tracked, .result = location_missing(is_go ? VALUE_GO_CONVENTION : VALUE_NO_RETURN)};
    struct inquiry inquiry = {function, prototype, arena, tracked, {.function = function}};
    struct placement placement = convention_places(&inquiry, dialect_of(prototype));
    if (prototype->has_locations)
        weigh(&inquiry, &placement);
    return placement;
}

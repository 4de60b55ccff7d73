/*
 * Where a function's arguments are at its first instruction. Neither source is enough alone. DWARF
 * often names a slot that the prologue has yet to fill, and the calling convention does not bind a
 * compiler that sees every caller:
 *
 *   gcc    changes only clones, which it renames, but says nothing of attributes such as ms_abi.
 *   LLVM   changes any local function, with no sign of it, and even to an exported one passes
 *          nothing for a parameter that it never uses.
 *
 * So the convention is used where it is certain or borne out, and otherwise what DWARF tracks.
 */
#include "capture/builder.h"

enum {
    CLANG_WITH_STANDARD_ABI = 18
};

struct bytes function_code(const struct function *function)
{
    struct span extent;
    if (!image_code_extent(function->image, function->address, &extent))
        return (struct bytes){0};
    struct cursor code = cursor_over(image_bytes_at(function->image, function->address));
    return cursor_bytes(&code, extent.end - function->address);
}

static uint64_t piece_registers(const struct piece *piece)
{
    bool has_one = piece->kind == PIECE_REGISTER || piece->kind == PIECE_RELATIVE;
    return has_one && piece->reg < 64 ? UINT64_C(1) << piece->reg : 0;
}

uint64_t location_registers(struct location location)
{
    uint64_t registers = 0;
    for (size_t i = 0; i < location.count; i++)
        registers |= piece_registers(&location.pieces[i]);
    return registers;
}

static bool formula_holds_at_entry(const struct formula *formula)
{
    if (!formula)
        return true;
    if (formula->kind == FORMULA_REGISTER)
        return abi_argument_rank(formula->number);
    return formula_holds_at_entry(formula->a) && formula_holds_at_entry(formula->b);
}

static bool holds_at_entry(const struct prototype *prototype, const struct parameter *parameter,
                           const struct piece *piece)
{
    bool is_tracked = parameter->tracking != TRACKING_FIXED || prototype->is_optimised;
    switch (piece->kind) {
    case PIECE_REGISTER:
    case PIECE_RELATIVE:
        return is_tracked && abi_argument_rank(piece->reg);
    case PIECE_FRAME:
    case PIECE_FRAME_POINTER:
        return piece->offset >= 0;
    case PIECE_MEMORY:
    case PIECE_VALUE:
        if (!is_tracked || !formula_holds_at_entry(piece->formula))
            return false;
        break;
    case PIECE_BYTES:
        break;
    }
    /* LLVM's formula, or a constant that does not last, can be what a first statement assigned. */
    return !prototype->llvm_version ||
           (parameter->tracking != TRACKING_LISTED && !(piece->formula && piece->formula->a));
}

/** The part of what DWARF says that can be true before the prologue has run. */
static struct location tracked_location(const struct prototype *prototype,
                                        const struct parameter *parameter, bool with_stack,
                                        struct arena *arena)
{
    struct location stated = parameter->location;
    struct piece *pieces = ARENA_NEW(arena, struct piece, stated.count);
    struct location kept = {pieces, 0, stated.missing};
    for (size_t i = 0; i < stated.count; i++) {
        const struct piece *piece = &stated.pieces[i];
        if (holds_at_entry(prototype, parameter, piece) &&
            (with_stack || (piece->kind != PIECE_FRAME && piece->kind != PIECE_FRAME_POINTER)))
            pieces[kept.count++] = *piece;
        else
            kept.missing = VALUE_UNKNOWN_PLACE;
    }
    /* LLVM names just the first register of a 128-bit integer. */
    if (kept.count == 1 && pieces->kind == PIECE_REGISTER &&
        pieces->size > abi_register_size(pieces->reg))
        pieces->size = abi_register_size(pieces->reg);
    return kept;
}

static bool overlap(const struct piece *a, const struct piece *b)
{
    return a->at < b->at + b->size && b->at < a->at + a->size;
}

static bool agree(const struct piece *tracked, const struct piece *usual)
{
    if (tracked->kind != usual->kind)
        return false;
    if (tracked->kind == PIECE_REGISTER)
        return tracked->reg == usual->reg;
    return tracked->reg == usual->reg &&
           tracked->offset - (int64_t)tracked->at == usual->offset - (int64_t)usual->at;
}

enum verdict {
    VERDICT_SILENT,
    VERDICT_AGREES,
    VERDICT_DIFFERS,
};

static enum verdict compare(struct location tracked, const struct piece *usual)
{
    enum verdict verdict = VERDICT_SILENT;
    for (size_t i = 0; i < tracked.count; i++) {
        const struct piece *piece = &tracked.pieces[i];
        if (!overlap(piece, usual) || piece->kind >= PIECE_MEMORY)
            continue;
        if (!agree(piece, usual))
            return VERDICT_DIFFERS;
        verdict = VERDICT_AGREES;
    }
    return verdict;
}

/** The two accounts of one parameter. */
struct accounts {
    struct location usual, tracked;
};

static bool any_differs(const struct accounts *accounts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < accounts[i].usual.count; j++)
            if (compare(accounts[i].tracked, &accounts[i].usual.pieces[j]) == VERDICT_DIFFERS)
                return true;
    return false;
}

/** What a function's code does with its arguments. It is decoded only if DWARF leaves a doubt. */
struct usage {
    const struct function *function;
    struct register_fate fate;
    bool is_known;
};

static bool is_used(struct usage *usage, const struct piece *piece)
{
    if (!usage->is_known)
        usage->fate = abi_follow_registers(function_code(usage->function), 0);
    usage->is_known = true;
    if (piece_registers(piece))
        return piece_registers(piece) & usage->fate.read;
    uint64_t end = piece->offset + (piece->kind == PIECE_FRAME ? piece->size : ABI_WORD);
    for (uint64_t word = piece->offset / ABI_WORD;
         word < ABI_FOLLOWED_WORDS && word * ABI_WORD < end; word++)
        if (usage->fate.stack_read[word / 64] >> word % 64 & 1)
            return true;
    return false;
}

/** The pieces of the convention that DWARF confirms, or that the code is seen to use. */
static struct location borne_out(const struct accounts *accounts, struct usage *usage,
                                 struct arena *arena)
{
    struct piece *pieces = ARENA_NEW(arena, struct piece, accounts->usual.count);
    struct location kept = {pieces, 0, VALUE_OPTIMISED_OUT};
    for (size_t i = 0; i < accounts->usual.count; i++) {
        const struct piece *piece = &accounts->usual.pieces[i];
        if (compare(accounts->tracked, piece) == VERDICT_AGREES || is_used(usage, piece))
            pieces[kept.count++] = *piece;
    }
    return kept;
}

/** LLVM gives a struct its place on the stack even if it is unused and callers leave that empty. */
static void drop_unused_copies(struct location *tracked, struct usage *usage)
{
    struct piece *pieces = (struct piece *)tracked->pieces;
    size_t kept = 0;
    for (size_t i = 0; i < tracked->count; i++)
        if (pieces[i].kind != PIECE_FRAME || is_used(usage, &pieces[i]))
            pieces[kept++] = pieces[i];
    tracked->count = kept;
}

/** LLVM drops parameters but never reorders them, so disorder shows that one has been assigned. */
static bool is_in_order(const struct accounts *accounts, size_t count)
{
    unsigned latest[2] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < accounts[i].tracked.count; j++) {
            const struct piece *piece = &accounts[i].tracked.pieces[j];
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

static bool is_located(const struct parameter *parameter)
{
    return parameter->tracking == TRACKING_FIXED || parameter->tracking == TRACKING_LISTED;
}

static bool place_for_llvm(struct usage *usage, const struct prototype *prototype,
                           struct accounts *accounts, struct location *out, struct arena *arena)
{
    const struct function *function = usage->function;
    bool is_exported = !function->is_local && !function->is_clone;
    bool differs = any_differs(accounts, prototype->count), is_intact = !differs;
    for (size_t i = 0; i < prototype->count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        if (parameter->type->kind == CTYPE_STRUCT || parameter->type->size > ABI_WORD)
            drop_unused_copies(&accounts[i].tracked, usage);
        out[i] = borne_out(&accounts[i], usage, arena);
        if (accounts[i].usual.count &&
            (out[i].count < accounts[i].usual.count || !is_located(parameter)))
            is_intact = false;
    }
    bool is_ordered = is_in_order(accounts, prototype->count);
    for (size_t i = 0; i < prototype->count && !is_ordered; i++)
        accounts[i].tracked = location_missing(VALUE_UNKNOWN_PLACE);
    /* Rust's own calling convention and C's can be told apart only by their effects. */
    return is_intact || (is_exported && (prototype->language != LANGUAGE_RUST || !differs));
}

static bool formula_loads(const struct formula *formula)
{
    return formula && (formula->kind == FORMULA_LOAD || formula_loads(formula->a) ||
                       formula_loads(formula->b));
}

/*
 * In optimised code, gcc names a copy's slot in memory before the store that fills it has run, and
 * so does LLVM where it gives one place for the whole copy: for a struct, even if not optimising.
 * Nor does gcc keep track of a stack of float registers.
 */
static struct location inlined_location(const struct prototype *prototype,
                                        const struct parameter *parameter, struct arena *arena)
{
    bool is_whole = parameter->type->kind != CTYPE_STRUCT && parameter->type->kind != CTYPE_COMPLEX;
    bool trusts_memory = prototype->llvm_version ? parameter->tracking == TRACKING_LISTED ||
                                                       (!prototype->is_optimised && is_whole)
                                                 : !prototype->is_optimised;
    struct location stated = parameter->location;
    struct piece *pieces = ARENA_NEW(arena, struct piece, stated.count);
    struct location kept = {pieces, 0, stated.missing};
    for (size_t i = 0; i < stated.count; i++) {
        const struct piece *piece = &stated.pieces[i];
        bool needs_memory = piece->kind == PIECE_RELATIVE || piece->kind == PIECE_MEMORY ||
                            formula_loads(piece->formula);
        if (needs_memory ? trusts_memory : !abi_register_is_extended(piece->reg))
            pieces[kept.count++] = *piece;
        else
            kept.missing = VALUE_UNKNOWN_PLACE;
    }
    return kept;
}

static enum abi_dialect dialect_of(const struct prototype *prototype)
{
    if (prototype->language == LANGUAGE_RUST)
        return ABI_RUST;
    bool is_old = prototype->llvm_version && prototype->llvm_version < CLANG_WITH_STANDARD_ABI;
    return is_old ? ABI_OLD_CLANG : ABI_STANDARD;
}

static struct location place_alone(const struct ctype *type, enum abi_dialect dialect,
                                   bool is_result, struct arena *arena)
{
    struct abi_call call;
    struct location result =
        abi_begin(&call, dialect, is_result ? type : type_built_in("void"), arena);
    return is_result ? result : abi_next(&call, type);
}

static bool rust_differs_from_c(const struct ctype *type, bool is_result, struct arena *arena)
{
    if (type->kind != CTYPE_STRUCT)
        return false;
    struct location rust = place_alone(type, ABI_RUST, is_result, arena);
    struct location c = place_alone(type, ABI_STANDARD, is_result, arena);
    bool differs = rust.count != c.count;
    for (size_t i = 0; i < c.count && !differs; i++)
        differs = rust.pieces[i].at != c.pieces[i].at || !agree(&rust.pieces[i], &c.pieces[i]);
    return differs;
}

/** DWARF does not mark Rust's extern "C", but a name that is not mangled makes it likely. */
static bool has_two_conventions(const struct function *function, const struct prototype *prototype,
                                struct arena *arena)
{
    const char *symbol = function->symbol ?: "";
    if (prototype->language != LANGUAGE_RUST || !strncmp(symbol, "_ZN", 3) ||
        !strncmp(symbol, "_R", 2))
        return false;
    for (size_t i = 0; i < prototype->count; i++)
        if (rust_differs_from_c(prototype->parameters[i].type, false, arena))
            return true;
    return rust_differs_from_c(prototype->result, true, arena);
}

static void place_by_evidence(const struct function *function, const struct prototype *prototype,
                              struct placement *placement, struct arena *arena)
{
    struct location *out = placement->parameters;
    struct accounts *accounts = ARENA_NEW(arena, struct accounts, prototype->count);
    for (size_t i = 0; i < prototype->count; i++)
        accounts[i] = (struct accounts){
            out[i], tracked_location(prototype, &prototype->parameters[i], true, arena)};

    bool is_foreign = prototype->has_own_convention || prototype->language == LANGUAGE_OTHER ||
                      has_two_conventions(function, prototype, arena);
    bool was_free = function->is_clone ||
                    (function->is_local && prototype->llvm_version && prototype->is_optimised);
    struct usage usage = {.function = function};
    if (prototype->llvm_version && prototype->is_optimised && !function->is_weak && !is_foreign) {
        placement->keeps_convention = place_for_llvm(&usage, prototype, accounts, out, arena);
    } else {
        bool is_telling = !prototype->llvm_version || !prototype->is_optimised;
        is_foreign |= !was_free && is_telling && any_differs(accounts, prototype->count);
        placement->keeps_convention = !is_foreign && !was_free;
    }
    /* gcc's propagation of constants leaves the result alone. */
    placement->result_needs_proof = was_free && (prototype->llvm_version || function->is_part ||
                                                 strstr(function->symbol ?: "", ".isra"));
    struct location hidden = placement->rest.result_at_entry;
    if (was_free && placement->keeps_convention && hidden.count && is_used(&usage, hidden.pieces)) {
        placement->result = hidden;
        placement->result_is_from_entry = true;
        placement->result_needs_proof = false;
    }
    for (size_t i = 0; i < prototype->count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        /* Another convention may give a register's argument a home in the caller's frame. */
        if (!placement->keeps_convention || !accounts[i].usual.count)
            out[i] = is_foreign ? tracked_location(prototype, parameter, false, arena)
                                : accounts[i].tracked;
    }
    const struct piece *result = placement->result.pieces;
    bool is_word = placement->result.count == 1 && result->kind == PIECE_REGISTER &&
                   prototype->result->kind != CTYPE_STRUCT && result->size <= ABI_WORD;
    if (is_foreign && !is_word)
        placement->result = location_missing(VALUE_UNKNOWN_PLACE);
}

struct placement placement_of(const struct function *function, const struct prototype *prototype,
                              struct arena *arena)
{
    struct placement placement = {.parameters = ARENA_NEW(arena, struct location, prototype->count),
                                  .keeps_convention = true};
    placement.result = abi_begin(&placement.rest, dialect_of(prototype), prototype->result, arena);
    bool is_go = prototype->language == LANGUAGE_GO,
         is_inlined = function->kind == FUNCTION_INLINED;
    for (size_t i = 0; i < prototype->count; i++)
        placement.parameters[i] =
            is_go        ? location_missing(VALUE_GO_CONVENTION)
            : is_inlined ? inlined_location(prototype, &prototype->parameters[i], arena)
                         : abi_next(&placement.rest, prototype->parameters[i].type);
    if (is_go)
        placement.result = location_missing(VALUE_GO_CONVENTION);
    if (is_go || is_inlined)
        placement.keeps_convention = false;
    else if (prototype->has_locations)
        place_by_evidence(function, prototype, &placement, arena);
    return placement;
}

struct location placement_result(const struct function *function, const struct placement *placement,
                                 struct arena *arena)
{
    struct location result = placement->result;
    if (!placement->result_needs_proof || !result.count)
        return result;
    if (result.pieces->kind == PIECE_REGISTER && result_is_kept(function, result, arena))
        return result;
    return location_missing(VALUE_UNUSED_RESULT);
}

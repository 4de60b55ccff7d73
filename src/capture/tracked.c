/*
 * How much to believe of where DWARF has a parameter. It tracks the variable, and what is wanted is
 * the argument: the two differ before the prologue has stored it, and after a statement that needed
 * no code has assigned to it.
 */
#include "capture/placement.h"

static bool overlap(const struct piece *a, const struct piece *b)
{
    return a->at < b->at + b->size && b->at < a->at + a->size;
}

static bool agree(const struct piece *a, const struct piece *b)
{
    return a->kind == b->kind && a->reg == b->reg &&
           (a->kind == PIECE_REGISTER || a->offset - (int64_t)a->at == b->offset - (int64_t)b->at);
}

enum verdict tracked_verdict(struct location tracked, const struct piece *usual)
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

bool tracked_differs(struct location tracked, struct location usual)
{
    for (size_t i = 0; i < usual.count; i++)
        if (tracked_verdict(tracked, &usual.pieces[i]) == VERDICT_DIFFERS)
            return true;
    return false;
}

bool same_places(struct location a, struct location b)
{
    bool same = a.count == b.count;
    for (size_t i = 0; i < a.count && same; i++)
        same = a.pieces[i].at == b.pieces[i].at && agree(&a.pieces[i], &b.pieces[i]);
    return same;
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
    return !parameter->may_be_assigned;
}

static bool holds_off_stack(const struct prototype *prototype, const struct parameter *parameter,
                            const struct piece *piece)
{
    return piece->kind != PIECE_FRAME && piece->kind != PIECE_FRAME_POINTER &&
           holds_at_entry(prototype, parameter, piece);
}

typedef bool piece_test(const struct prototype *prototype, const struct parameter *parameter,
                        const struct piece *piece);

static struct location pieces_that(piece_test *hold, const struct prototype *prototype,
                                   size_t index, struct arena *arena)
{
    const struct parameter *parameter = &prototype->parameters[index];
    struct location stated = parameter->location;
    struct piece *pieces = ARENA_NEW(arena, struct piece, stated.count);
    struct location kept = {pieces, 0, stated.missing};
    for (size_t i = 0; i < stated.count; i++) {
        if (hold(prototype, parameter, &stated.pieces[i]))
            pieces[kept.count++] = stated.pieces[i];
        else
            kept.missing = VALUE_UNKNOWN_PLACE;
    }
    return kept;
}

struct location tracked_at_entry(const struct prototype *prototype, size_t index, bool with_stack,
                                 struct arena *arena)
{
    struct location kept =
        pieces_that(with_stack ? holds_at_entry : holds_off_stack, prototype, index, arena);
    struct piece *pieces = (struct piece *)kept.pieces;
    /* LLVM names just the first register of a 128-bit integer. */
    if (kept.count == 1 && pieces->kind == PIECE_REGISTER &&
        pieces->size > abi_register_size(pieces->reg))
        pieces->size = abi_register_size(pieces->reg);
    return kept;
}

static bool formula_loads(const struct formula *formula)
{
    return formula && (formula->kind == FORMULA_LOAD || formula_loads(formula->a) ||
                       formula_loads(formula->b));
}

/*
 * In optimised code, gcc names a copy's slot in memory before the store that fills it has run, and
 * so does LLVM where it gives one place for the whole copy: for a struct, even if not optimising.
 */
static bool is_stored_in_time(const struct prototype *prototype, const struct parameter *parameter)
{
    if (!prototype->llvm_version)
        return !prototype->is_optimised;
    bool is_whole = parameter->type->kind != CTYPE_STRUCT && parameter->type->kind != CTYPE_COMPLEX;
    return parameter->tracking == TRACKING_LISTED || (!prototype->is_optimised && is_whole);
}

static bool is_another_parameters(const struct prototype *prototype, const struct parameter *own,
                                  const struct piece *piece)
{
    for (size_t i = 0; i < prototype->count; i++) {
        const struct parameter *other = &prototype->parameters[i];
        for (size_t j = 0; other != own && j < other->location.count; j++)
            if (agree(piece, &other->location.pieces[j]))
                return true;
    }
    return false;
}

/** An assignment that needs no code leaves a constant, a formula, or the place of what it copied.
 */
static bool looks_assigned(const struct prototype *prototype, const struct parameter *parameter,
                           const struct piece *piece)
{
    return piece->kind == PIECE_VALUE || piece->kind == PIECE_BYTES ||
           (piece->kind != PIECE_MEMORY && is_another_parameters(prototype, parameter, piece));
}

static bool holds_in_copy(const struct prototype *prototype, const struct parameter *parameter,
                          const struct piece *piece)
{
    if (parameter->may_be_assigned && looks_assigned(prototype, parameter, piece))
        return false;
    if (piece->kind == PIECE_RELATIVE || piece->kind == PIECE_MEMORY ||
        formula_loads(piece->formula))
        return is_stored_in_time(prototype, parameter);
    /* gcc does not keep track of a stack of float registers. */
    return !abi_register_is_extended(piece->reg);
}

struct location tracked_in_copy(const struct prototype *prototype, size_t index,
                                struct arena *arena)
{
    return pieces_that(holds_in_copy, prototype, index, arena);
}

/* Which of the places that could hold an argument a function's code is seen to read. */
#include "capture/placement.h"

struct bytes function_code(const struct function *function)
{
    struct span extent;
    if (!image_code_extent(function->image, function->address, &extent))
        return (struct bytes){0};
    struct cursor code = cursor_over(image_bytes_at(function->image, function->address));
    return cursor_bytes(&code, extent.end - function->address);
}

uint64_t piece_registers(const struct piece *piece)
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

static const struct register_fate *fate_of(struct usage *usage)
{
    if (!usage->is_known)
        usage->fate = abi_follow_registers(function_code(usage->function), 0);
    usage->is_known = true;
    return &usage->fate;
}

static bool holds_word(const struct piece *piece, int64_t word)
{
    if (piece->kind != PIECE_FRAME && piece->kind != PIECE_FRAME_POINTER)
        return false;
    int64_t end = piece->offset + (piece->kind == PIECE_FRAME ? (int64_t)piece->size : ABI_WORD);
    return word >= piece->offset / ABI_WORD && word * ABI_WORD < end;
}

static bool reads_word(struct usage *usage, int64_t word)
{
    return fate_of(usage)->stack_read[word / 64] >> word % 64 & 1;
}

bool usage_reads(struct usage *usage, const struct piece *piece)
{
    if (piece_registers(piece))
        return piece_registers(piece) & fate_of(usage)->read;
    for (int64_t word = 0; word < ABI_FOLLOWED_WORDS; word++)
        if (holds_word(piece, word) && reads_word(usage, word))
            return true;
    return false;
}

static bool is_in_any(const struct location *places, size_t count, int64_t word)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < places[i].count; j++)
            if (holds_word(&places[i].pieces[j], word))
                return true;
    return false;
}

bool usage_strays(struct usage *usage, const struct location *places, size_t count)
{
    for (int64_t word = 0; word < ABI_FOLLOWED_WORDS; word++)
        if (reads_word(usage, word) && !is_in_any(places, count, word))
            return true;
    return false;
}

bool usage_exceeds(struct usage *usage, uint64_t filled)
{
    for (uint64_t others = fate_of(usage)->read & ~filled; others; others &= others - 1)
        if (abi_argument_rank(__builtin_ctzll(others)))
            return true;
    return false;
}

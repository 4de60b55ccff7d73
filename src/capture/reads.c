/* From locations and addresses to the reads of a plan. */
#include "capture/builder.h"

enum {
    READS_MAX = 1 << 14
};

static struct fetched missing(enum value_status why)
{
    return (struct fetched){.status = why};
}

static bool same_slice(struct slice a, struct slice b)
{
    return a.read == b.read && a.offset == b.offset && a.size == b.size &&
           a.is_signed == b.is_signed;
}

static bool same_read(const struct read *a, const struct read *b)
{
    return a->kind == b->kind && a->number == b->number && a->size == b->size &&
           same_slice(a->a, b->a) && same_slice(a->b, b->b) && a->operation == b->operation &&
           a->stride == b->stride;
}

static uint32_t round_of(const struct draft *draft, struct slice slice)
{
    return slice.size ? draft->reads.items[slice.read].round : 0;
}

struct fetched read_add(struct builder *builder, struct read read)
{
    struct draft *draft = builder->draft;
    for (uint32_t i = 0; i < draft->reads.len; i++)
        if (same_read(&draft->reads.items[i], &read))
            return (struct fetched){.slice = {.read = i, .size = read.size}};
    if (read.size > RAW_SIZE_MAX - draft->raw_size || draft->reads.len == READS_MAX)
        return missing(VALUE_TOO_LARGE);
    if (read.kind != READ_SAVED) {
        uint32_t a = round_of(draft, read.a), b = round_of(draft, read.b);
        read.round = (a > b ? a : b) + read_touches_memory(&read);
    }
    read.at = draft->raw_size;
    draft->raw_size += (read.size + ABI_WORD - 1) & -ABI_WORD;
    vec_push(&draft->reads, read);
    return (struct fetched){.slice = {.read = draft->reads.len - 1, .size = read.size}};
}

static struct fetched read_word(struct builder *builder, enum read_kind kind, int64_t number)
{
    return read_add(builder, (struct read){kind, .number = number, .size = ABI_WORD});
}

struct fetched read_constant(struct builder *builder, uint64_t number)
{
    return read_word(builder, READ_CONSTANT, (int64_t)number);
}

struct fetched read_compute(struct builder *builder, struct fetched a, enum operation operation,
                            struct fetched b)
{
    if (a.status || b.status)
        return a.status ? a : b;
    return read_add(builder,
                    (struct read){READ_COMPUTE, operation, a.slice, b.slice, .size = ABI_WORD});
}

struct fetched read_link(struct builder *builder, struct link link)
{
    vec_push(&builder->links, link);
    return read_word(builder, READ_LINKED_ADDRESS, (int64_t)builder->links.len - 1);
}

struct fetched read_memory(struct builder *builder, struct fetched address, struct read how)
{
    if (builder->draft->premise)
        address = read_compute(builder, address, OPERATION_AND, premise_mask(builder));
    how.a = address.slice;
    return address.status ? address : read_add(builder, how);
}

static struct fetched load(struct builder *builder, struct fetched address, int64_t offset,
                           uint64_t size)
{
    if (size > RAW_SIZE_MAX)
        return missing(VALUE_TOO_LARGE);
    return read_memory(builder, address,
                       (struct read){READ_MEMORY, .number = offset, .size = size});
}

static struct fetched narrow(struct fetched whole, uint64_t offset, uint64_t size)
{
    if (whole.status)
        return whole;
    if (offset > whole.slice.size || size > whole.slice.size - offset)
        return missing(VALUE_UNKNOWN_PLACE);
    return (struct fetched){.slice = {whole.slice.read, whole.slice.offset + offset, size, false}};
}

static struct fetched join(struct builder *builder, struct fetched a, struct fetched b)
{
    if (a.status || b.status || !a.slice.size)
        return a.status ? a : b;
    return read_add(builder, (struct read){READ_JOIN, .a = a.slice, .b = b.slice,
                                           .size = a.slice.size + b.slice.size});
}

static struct fetched read_register(struct builder *builder, unsigned reg, uint64_t needed)
{
    unsigned size = abi_register_size(reg);
    if (!size)
        return missing(VALUE_UNKNOWN_PLACE);
    return read_add(builder, (struct read){READ_REGISTER, .number = reg,
                                           .size = needed <= ABI_WORD ? ABI_WORD : size});
}

static struct fetched read_formula(struct builder *builder, const struct formula *formula)
{
    switch (formula->kind) {
    case FORMULA_CONSTANT:
        return read_constant(builder, formula->number);
    case FORMULA_REGISTER:
        return read_register(builder, formula->number, ABI_WORD);
    case FORMULA_MODULE_ADDRESS:
        return read_word(builder, READ_MODULE_ADDRESS, formula->number);
    case FORMULA_LOAD:
        return load(builder, read_formula(builder, formula->a), 0, formula->number);
    case FORMULA_COMPUTE:
        break;
    }
    struct fetched a = read_formula(builder, formula->a);
    return read_compute(builder, a, formula->operation, read_formula(builder, formula->b));
}

static bool is_in_memory(const struct piece *piece)
{
    return piece->kind != PIECE_REGISTER && piece->kind != PIECE_VALUE &&
           piece->kind != PIECE_BYTES;
}

static struct operand piece_in_memory(struct builder *builder, const struct piece *piece)
{
    if (piece->kind == PIECE_MEMORY)
        return operand_at(read_formula(builder, piece->formula), NULL);
    bool in_frame = piece->kind != PIECE_RELATIVE;
    struct operand at = operand_at(
        read_register(builder, in_frame ? ABI_STACK_POINTER : piece->reg, ABI_WORD), NULL);
    at.offset = piece->offset + (in_frame ? ABI_FRAME_AT_ENTRY : 0);
    if (piece->kind == PIECE_FRAME_POINTER)
        return operand_at(load(builder, at.base, at.offset, ABI_WORD), NULL);
    return at;
}

static struct fetched read_bytes(struct builder *builder, const uint8_t *bytes, uint64_t size)
{
    struct fetched all = {0};
    for (uint64_t at = 0; at < size && !all.status; at += ABI_WORD) {
        uint64_t word = 0, len = size - at < ABI_WORD ? size - at : ABI_WORD;
        memcpy(&word, bytes + at, len);
        all = join(builder, all, narrow(read_constant(builder, word), 0, len));
    }
    return all;
}

static struct fetched read_piece(struct builder *builder, const struct piece *piece,
                                 uint64_t offset, uint64_t size)
{
    if (is_in_memory(piece)) {
        struct operand at = piece_in_memory(builder, piece);
        return load(builder, at.base, at.offset + (int64_t)offset, size);
    }
    if (piece->kind == PIECE_BYTES)
        return read_bytes(builder, piece->bytes + offset, size);
    if (piece->kind == PIECE_REGISTER)
        return narrow(read_register(builder, piece->reg, offset + size), offset, size);
    struct fetched word = read_formula(builder, piece->formula);
    if (!word.status && word.slice.size < ABI_WORD)
        word = read_compute(builder, word, OPERATION_OR, (struct fetched){0});
    return narrow(word, offset, size);
}

static struct fetched read_location(struct builder *builder, struct location location,
                                    uint64_t offset, uint64_t size)
{
    struct fetched all = {0};
    for (size_t i = 0; i < location.count && size; i++) {
        const struct piece *piece = &location.pieces[i];
        if (offset < piece->at || offset - piece->at >= piece->size)
            continue;
        uint64_t inside = offset - piece->at;
        uint64_t len = piece->size - inside < size ? piece->size - inside : size;
        all = join(builder, all, read_piece(builder, piece, inside, len));
        offset += len;
        size -= len;
    }
    return size ? missing(location.missing) : all;
}

/** Carries what the entry has read over to `draft`, which becomes the current one. */
static struct fetched hand_over(struct builder *builder, struct draft *draft, struct fetched read)
{
    bool crosses = builder->draft != draft;
    builder->draft = draft;
    if (!crosses || read.status)
        return read;
    return read_add(builder, (struct read){READ_SAVED, .a = read.slice, .size = read.slice.size});
}

struct operand operand_located(struct builder *builder, struct location location,
                               const struct ctype *type, bool is_from_entry)
{
    struct draft *draft = builder->draft;
    const struct piece *piece = location.pieces;
    /* A function can change the arguments on its stack, so a return needs a copy of those. */
    if (location.count != 1 || piece->at || !is_in_memory(piece) ||
        (type && piece->size < type->size) ||
        (piece->kind == PIECE_FRAME && is_from_entry && draft == &builder->exit))
        return (struct operand){type, .location = location, .is_from_entry = is_from_entry};
    builder->draft = is_from_entry ? &builder->entry : draft;
    struct operand operand = piece_in_memory(builder, piece);
    operand.base = hand_over(builder, draft, operand.base);
    operand.type = type;
    return operand;
}

struct operand operand_part(struct operand whole, int64_t offset, const struct ctype *type)
{
    whole.offset = (int64_t)((uint64_t)whole.offset + (uint64_t)offset);
    whole.type = type;
    return whole;
}

struct fetched operand_fetch(struct builder *builder, const struct operand *operand, uint64_t size)
{
    if (!size)
        return missing(VALUE_UNKNOWN_TYPE);
    if (operand->kind == OPERAND_MEMORY)
        return load(builder, operand->base, operand->offset, size);
    if (operand->kind == OPERAND_READ)
        return narrow(operand->base, operand->offset, size);
    struct draft *draft = builder->draft;
    builder->draft = operand->is_from_entry ? &builder->entry : draft;
    return hand_over(builder, draft,
                     read_location(builder, operand->location, operand->offset, size));
}

struct fetched operand_number(struct builder *builder, const struct operand *operand)
{
    const struct ctype *type = operand->type;
    bool is_signed = !type || type->is_signed;
    if (!operand->bit_size) {
        struct fetched number =
            operand_fetch(builder, operand, type && type->size < ABI_WORD ? type->size : ABI_WORD);
        number.slice.is_signed = is_signed && number.slice.size < ABI_WORD;
        return number;
    }
    uint64_t end = operand->bit_offset + (uint64_t)operand->bit_size;
    if (end > 64)
        return missing(VALUE_TOO_LARGE);
    struct fetched bits = operand_fetch(builder, operand, (end + 7) / 8);
    bits = read_compute(builder, bits, OPERATION_SHIFT_LEFT, read_constant(builder, 64 - end));
    return read_compute(builder, bits,
                        is_signed ? OPERATION_SHIFT_RIGHT_SIGNED : OPERATION_SHIFT_RIGHT,
                        read_constant(builder, 64 - operand->bit_size));
}

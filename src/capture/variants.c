/* Which variant a Rust enum holds. A plan cannot branch, so it works that out with masks. */
#include "capture/builder.h"

/** A word of ones if the number is not 0. */
static struct fetched if_any(struct builder *builder, struct fetched number)
{
    struct fetched negated = read_compute(builder, (struct fetched){0}, OPERATION_SUBTRACT, number);
    return read_compute(builder, read_compute(builder, number, OPERATION_OR, negated),
                        OPERATION_SHIFT_RIGHT_SIGNED, read_constant(builder, 63));
}

static bool is_one_bit(const struct ctype *type)
{
    for (size_t i = 0; i < type->count; i++)
        if (type->variants->values[i] > 1)
            return false;
    return !type->variants->has_default && type->variants->tag.type->size == 1;
}

struct fetched variant_tag(struct builder *builder, const struct operand *whole)
{
    const struct member *tag = &whole->type->variants->tag;
    if (!tag->type)
        return (struct fetched){0};
    struct operand low = operand_member(builder, *whole, tag);
    if (tag->type->size > ABI_WORD) {
        struct operand high = operand_part(low, ABI_WORD, NULL);
        struct fetched is_large = if_any(builder, operand_fetch(builder, &high, ABI_WORD));
        return read_compute(builder, operand_fetch(builder, &low, ABI_WORD), OPERATION_OR,
                            is_large);
    }
    struct fetched number = operand_fetch(builder, &low, tag->type->size);
    /* LLVM takes such a tag for a truth value, and leaves the register's other bits undefined. */
    if (whole->kind == OPERAND_LOCATED && is_one_bit(whole->type))
        return read_compute(builder, number, OPERATION_AND, read_constant(builder, 1));
    return number;
}

void premise_add(struct builder *builder, const struct ctype *type, size_t variant,
                 struct slice tag)
{
    struct premise premise = {type, variant, tag, builder->draft->premise};
    if (tag.size)
        builder->draft->premise = arena_copy(&builder->scratch, &premise, sizeof premise);
}

static struct fetched if_other(struct builder *builder, const struct premise *premise,
                               size_t variant)
{
    struct fetched value = read_constant(builder, premise->type->variants->values[variant]);
    return if_any(builder, read_compute(builder, (struct fetched){.slice = premise->tag},
                                        OPERATION_XOR, value));
}

struct fetched premise_mask(struct builder *builder)
{
    struct fetched ones = read_constant(builder, UINT64_MAX), mask = ones;
    for (const struct premise *each = builder->draft->premise; each; each = each->outer) {
        if (each->type->variants->has_default && each->variant + 1 == each->type->count) {
            for (size_t i = 0; i < each->variant; i++)
                mask = read_compute(builder, mask, OPERATION_AND, if_other(builder, each, i));
        } else {
            struct fetched differs = if_other(builder, each, each->variant);
            mask = read_compute(builder, mask, OPERATION_AND,
                                read_compute(builder, differs, OPERATION_XOR, ones));
        }
    }
    return mask;
}

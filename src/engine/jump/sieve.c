#include "engine/jump/sieve.h"

#include "filter/guard.h"

enum {
    LONGEST_TEXT = 64 /* that is compared in a stub; more only takes code */
};

struct builder {
    struct sieve *sieve;
    const struct condition *condition;
    const struct phase *entry;
};

/* One side of a comparison of integers. */
struct number {
    struct sieve_term term;
    bool fits_signed, fits_unsigned; /* in 64 bits, whatever its value */
};

static size_t add(const struct builder *builder, struct sieve_test test)
{
    vec_push(builder->sieve, test);
    return builder->sieve->len - 1;
}

static size_t join(const struct builder *builder, enum sieve_kind kind, size_t first, size_t second)
{
    const struct sieve_test *tests = builder->sieve->items;
    bool first_passes = tests[first].kind == SIEVE_PASS;
    if (!first_passes && tests[second].kind != SIEVE_PASS)
        return add(builder, (struct sieve_test){kind, .first = first, .second = second});
    return add(builder, tests[first_passes == (kind == SIEVE_EITHER) ? first : second]);
}

/* The shape of an operand that is an item known at the entry, and its type; else NULL. */
static const struct shape *shape_of(const struct builder *builder, const struct operand *operand,
                                    const struct type **type)
{
    *type = NULL;
    if (operand->kind != OPERAND_ITEM)
        return NULL;
    const struct condition_item *item = &builder->condition->items.items[operand->item];
    for (size_t i = 0; !item->at_exit && i < builder->entry->fields.len; i++) {
        if (strcmp(builder->entry->fields.items[i].key, item->key) == 0) {
            *type = builder->entry->fields.items[i].type;
            return &builder->entry->shapes[i];
        }
    }
    return NULL;
}

static bool is_integer(const struct type *type)
{
    return type->size <= 8 &&
           (type->kind == TYPE_SIGNED || type->kind == TYPE_UNSIGNED || type->kind == TYPE_BOOL ||
            type->kind == TYPE_ENUM || type->kind == TYPE_FLAGS || type->kind == TYPE_POINTER);
}

static bool item_number(const struct shape *shape, const struct type *type, struct number *out)
{
    if (!shape || shape->kind != SHAPE_NUMBER || !is_integer(type) || shape->data.size > 8)
        return false;
    bool is_signed = type->kind == TYPE_SIGNED || type->is_signed;
    unsigned bits = shape->bit_size ? shape->bit_size : 8 * shape->data.size;
    if (bits < 8 * type->size && shape->data.is_signed != is_signed)
        return false;
    if (bits > 8 * type->size)
        bits = 8 * type->size;
    unsigned offset = shape->bit_size ? shape->bit_offset : 0;
    *out = (struct number){
        {shape->data, 64 - bits - offset, 64 - bits, is_signed, UINT64_MAX},
        .fits_signed = is_signed || bits < 64,
        .fits_unsigned = !is_signed,
    };
    return true;
}

static bool literal_number(const struct operand *operand, const struct type *beside,
                           bool is_equality, struct number *out)
{
    __int128 value;
    if (!guard_literal_integer(operand, beside, is_equality, &value))
        return false;
    *out = (struct number){
        {.mask = (uint64_t)value},
        .fits_signed = value == (int64_t)value,
        .fits_unsigned = value == (uint64_t)value,
    };
    return true;
}

static bool number_of(const struct builder *builder, const struct side *side,
                      const struct side *other, bool is_equality, struct number *out)
{
    const struct type *type, *beside;
    const struct shape *shape = shape_of(builder, &side->value, &type);
    shape_of(builder, &other->value, &beside);
    if (side->value.kind != OPERAND_ITEM)
        return !side->is_masked && literal_number(&side->value, beside, is_equality, out);
    if (!item_number(shape, type, out))
        return false;
    if (!side->is_masked)
        return true;
    struct number mask;
    if (!literal_number(&side->mask, type, false, &mask) ||
        !(mask.fits_signed || mask.fits_unsigned))
        return false;
    out->term.mask = mask.term.mask;
    out->fits_signed =
        (out->fits_signed && mask.fits_signed) || (mask.fits_signed && mask.fits_unsigned);
    out->fits_unsigned |= mask.fits_unsigned;
    return true;
}

static bool compare_numbers(const struct builder *builder, const struct test *test,
                            struct sieve_test *out)
{
    static const struct side zero = {.value.kind = OPERAND_INTEGER};
    const struct side *other = test->kind == TEST_TRUE ? &zero : &test->right;
    bool is_equality = test->kind <= TEST_UNEQUAL;
    struct number left, right;
    if (!number_of(builder, &test->left, other, is_equality, &left) ||
        !number_of(builder, other, &test->left, is_equality, &right))
        return false;
    bool is_signed = left.fits_signed && right.fits_signed;
    if (!is_signed && !(left.fits_unsigned && right.fits_unsigned))
        return false;
    bool swaps = test->kind == TEST_GREATER || test->kind == TEST_LESS_OR_EQUAL;
    *out = (struct sieve_test){
        .kind = is_equality ? SIEVE_EQUAL
                : is_signed ? SIEVE_LESS_SIGNED
                            : SIEVE_LESS,
        .is_negated =
            test->kind != TEST_EQUAL && test->kind != TEST_LESS && test->kind != TEST_GREATER,
        .left = swaps ? right.term : left.term,
        .right = swaps ? left.term : right.term,
    };
    return true;
}

static bool compare_texts(const struct builder *builder, const struct test *test,
                          struct sieve_test *out)
{
    bool item_is_left = test->left.value.kind == OPERAND_ITEM;
    const struct operand *literal = item_is_left ? &test->right.value : &test->left.value;
    const struct type *type;
    const struct shape *shape =
        shape_of(builder, item_is_left ? &test->left.value : &test->right.value, &type);
    if ((test->kind != TEST_EQUAL && test->kind != TEST_UNEQUAL) || !shape ||
        shape->kind != SHAPE_STRING || literal->kind != OPERAND_STRING)
        return false;
    struct bytes text = buffer_bytes(&literal->string);
    if (text.len > LONGEST_TEXT || text.len >= shape->size || text.len >= shape->data.size ||
        (text.len && memchr(text.data, 0, text.len)))
        return false;
    *out = (struct sieve_test){SIEVE_TEXT, test->kind == TEST_UNEQUAL, .left.slice = shape->data,
                               .text = text};
    return true;
}

/* What cannot be tested passes, and so does its negation: so negations move down to the leaves. */
static size_t translate(const struct builder *builder, size_t index, bool is_negated)
{
    const struct test *test = &builder->condition->tests.items[index];
    if (test->kind == TEST_NOT)
        return translate(builder, test->first, !is_negated);
    if (test->kind == TEST_OR || test->kind == TEST_AND) {
        size_t first = translate(builder, test->first, is_negated);
        size_t second = translate(builder, test->second, is_negated);
        return join(builder, (test->kind == TEST_OR) != is_negated ? SIEVE_EITHER : SIEVE_BOTH,
                    first, second);
    }
    struct sieve_test leaf;
    if (!compare_numbers(builder, test, &leaf) && !compare_texts(builder, test, &leaf))
        return add(builder, (struct sieve_test){.kind = SIEVE_PASS});
    leaf.is_negated ^= is_negated;
    return add(builder, leaf);
}

void sieve_add(struct sieve *sieve, const struct condition *condition, const struct phase *entry)
{
    struct builder builder = {sieve, condition, entry};
    size_t before = sieve->len;
    size_t added = translate(&builder, condition->tests.len - 1, false);
    if (before)
        join(&builder, SIEVE_BOTH, before - 1, added);
}

/* Whether a guard holds for the values of one call. */
#include "filter/guard_private.h"
#include "model/value.h"

#include <math.h>

/* All that is known of a call. */
struct call_facts {
    const struct guard *guard;
    struct bytes entry_values;
    const struct event *exit; /* NULL at the entry */
    int32_t tid;
};

enum datum_kind {
    DATUM_UNKNOWN,
    DATUM_INTEGER,
    DATUM_REAL,
    DATUM_TEXT,
    DATUM_NULL_TEXT,
};

struct datum {
    enum datum_kind kind;
    bool cut;                /* the text went on */
    const struct type *type; /* of an item; NULL for a literal */
    union {
        __int128 integer;
        long double real;
    };
    struct bytes text; /* also a function pointer's name */
};

enum order {
    ORDER_UNKNOWN,
    ORDER_LESS,
    ORDER_EQUAL,
    ORDER_GREATER,
    ORDER_NONE, /* unequal, and neither comes first: NaN, or a null string */
};

static struct datum datum_of_item(const struct call_facts *facts, const struct place *place)
{
    const struct type *type = place->type;
    struct datum datum = {.type = type};
    if (!type || (place->at_exit && (!facts->exit || facts->exit->how != EXIT_RETURN)))
        return datum;
    const struct definition *definition = facts->guard->definition;
    struct fields fields = place->at_exit ? definition->exit : definition->entry;
    struct cursor cursor = cursor_over(place->at_exit ? facts->exit->values : facts->entry_values);
    for (size_t i = 0; i < place->index; i++)
        value_skip(&cursor, fields.items[i].type);
    if (place->is_variant && cursor_byte(&cursor) != VALUE_OK)
        return datum;
    struct value value = value_read(&cursor, type);
    if (cursor.failed || value.status > VALUE_NULL)
        return datum;

    datum.text = value.data;
    datum.cut = value.cut;
    if (value.status == VALUE_NULL) {
        datum.kind = DATUM_NULL_TEXT;
    } else if (type->kind == TYPE_STRING || type->kind == TYPE_BYTES) {
        datum.kind = DATUM_TEXT;
    } else if (type->kind == TYPE_FLOAT) {
        datum.kind = DATUM_REAL;
        datum.real = value_real(&value);
    } else {
        datum.kind = DATUM_INTEGER;
        datum.integer = type->kind == TYPE_FUNCTION ? value.address : value_integer(&value, type);
    }
    return datum;
}

static inline struct datum datum_of(const struct call_facts *facts, const struct operand *operand)
{
    switch (operand->kind) {
    case OPERAND_ITEM:
        return datum_of_item(facts, &facts->guard->places[operand->item]);
    case OPERAND_DURATION:
        if (!facts->exit)
            break;
        return (struct datum){DATUM_INTEGER, .integer = facts->exit->dur};
    case OPERAND_TID:
        return (struct datum){DATUM_INTEGER, .integer = facts->tid};
    case OPERAND_INTEGER:
        return (struct datum){DATUM_INTEGER, .integer = operand->integer};
    case OPERAND_REAL:
        return (struct datum){DATUM_REAL, .real = operand->real};
    case OPERAND_STRING:
        return (struct datum){DATUM_TEXT, .text = buffer_bytes(&operand->string)};
    }
    return (struct datum){0};
}

/* Reads a literal as its neighbour's type would: an enumerator's name, -1 as all ones, 0.1f. */
static void literal_adapt(struct datum *literal, const struct type *type, bool is_equality)
{
    if (literal->type || !type)
        return;
    const struct enumerator *named =
        literal->kind == DATUM_TEXT ? guard_enumerator(type, literal->text) : NULL;
    bool is_unsigned = type->kind == TYPE_UNSIGNED || type->kind == TYPE_POINTER;
    if (named) {
        literal->kind = DATUM_INTEGER;
        literal->integer = type->is_signed ? (__int128)(int64_t)named->value : named->value;
    } else if (literal->kind == DATUM_REAL && type->kind == TYPE_FLOAT && type->size == 4) {
        literal->real = (float)literal->real;
    } else if (literal->kind == DATUM_INTEGER && is_equality && type->size && type->size <= 8) {
        __int128 range = (__int128)1 << type->size * 8;
        if (is_unsigned && literal->integer < 0 && literal->integer >= -range / 2)
            literal->integer += range;
        if (type->kind == TYPE_SIGNED && literal->integer >= range / 2 && literal->integer < range)
            literal->integer -= range;
    }
}

bool guard_literal_integer(const struct operand *literal, const struct type *beside,
                           bool is_equality, __int128 *out)
{
    if (literal->kind != OPERAND_INTEGER && literal->kind != OPERAND_STRING)
        return false;
    struct datum datum = datum_of(NULL, literal);
    literal_adapt(&datum, beside, is_equality);
    *out = datum.integer;
    return datum.kind == DATUM_INTEGER;
}

static inline struct datum datum_of_side(const struct call_facts *facts, const struct side *side)
{
    struct datum value = datum_of(facts, &side->value);
    if (!side->is_masked)
        return value;
    struct datum mask = datum_of(facts, &side->mask);
    literal_adapt(&mask, value.type, false);
    literal_adapt(&value, mask.type, false);
    if (value.kind != DATUM_INTEGER || mask.kind != DATUM_INTEGER)
        return (struct datum){0};
    value.integer &= mask.integer;
    return value;
}

static enum order order_of_texts(const struct datum *left, const struct datum *right)
{
    size_t shared = left->text.len < right->text.len ? left->text.len : right->text.len;
    int sign = shared ? memcmp(left->text.data, right->text.data, shared) : 0;
    if (sign)
        return sign < 0 ? ORDER_LESS : ORDER_GREATER;
    /* A cut string is known to go on, but not how. */
    bool left_goes_on = left->text.len > shared || left->cut;
    bool right_goes_on = right->text.len > shared || right->cut;
    if (left_goes_on && right_goes_on)
        return ORDER_UNKNOWN;
    return left_goes_on ? ORDER_GREATER : right_goes_on ? ORDER_LESS : ORDER_EQUAL;
}

static bool is_function(const struct datum *datum)
{
    return datum->type && datum->type->kind == TYPE_FUNCTION;
}

static enum order order_of(const struct datum *left, const struct datum *right)
{
    if (left->kind == DATUM_UNKNOWN || right->kind == DATUM_UNKNOWN)
        return ORDER_UNKNOWN;
    if (left->kind == DATUM_NULL_TEXT || right->kind == DATUM_NULL_TEXT)
        return left->kind == DATUM_TEXT || right->kind == DATUM_TEXT ? ORDER_NONE : ORDER_EQUAL;
    if (left->kind == DATUM_TEXT || right->kind == DATUM_TEXT) {
        bool comparable = left->kind == right->kind || is_function(left) || is_function(right);
        return comparable ? order_of_texts(left, right) : ORDER_NONE;
    }
    if (left->kind == DATUM_INTEGER && right->kind == DATUM_INTEGER)
        return ORDER_EQUAL + (left->integer > right->integer) - (left->integer < right->integer);
    long double first = left->kind == DATUM_REAL ? left->real : (long double)left->integer;
    long double second = right->kind == DATUM_REAL ? right->real : (long double)right->integer;
    return isunordered(first, second) ? ORDER_NONE
                                      : ORDER_EQUAL + (first > second) - (first < second);
}

static enum verdict compare(const struct call_facts *facts, const struct test *test)
{
    static const unsigned accepted[] = {
        [TEST_TRUE] = 1 << ORDER_LESS | 1 << ORDER_GREATER | 1 << ORDER_NONE,
        [TEST_UNEQUAL] = 1 << ORDER_LESS | 1 << ORDER_GREATER | 1 << ORDER_NONE,
        [TEST_EQUAL] = 1 << ORDER_EQUAL,
        [TEST_LESS] = 1 << ORDER_LESS,
        [TEST_LESS_OR_EQUAL] = 1 << ORDER_LESS | 1 << ORDER_EQUAL,
        [TEST_GREATER] = 1 << ORDER_GREATER,
        [TEST_GREATER_OR_EQUAL] = 1 << ORDER_GREATER | 1 << ORDER_EQUAL,
    };
    struct datum left = datum_of_side(facts, &test->left), right = {.kind = DATUM_INTEGER};
    if (left.kind == DATUM_UNKNOWN)
        return VERDICT_UNKNOWN;
    if (test->kind != TEST_TRUE)
        right = datum_of_side(facts, &test->right);
    bool is_equality = test->kind == TEST_EQUAL || test->kind == TEST_UNEQUAL;
    literal_adapt(&left, right.type, is_equality);
    literal_adapt(&right, left.type, is_equality);
    enum order order = order_of(&left, &right);
    if (order == ORDER_UNKNOWN)
        return VERDICT_UNKNOWN;
    return accepted[test->kind] & 1 << order ? VERDICT_TRUE : VERDICT_FALSE;
}

/* With false < unknown < true, "or" is the greater verdict and "and" the lesser. */
static enum verdict judge(const struct call_facts *facts, size_t index)
{
    const struct test *test = &facts->guard->condition->tests.items[index];
    if (test->kind >= TEST_TRUE)
        return facts->guard->void_tests >> index & 1 ? VERDICT_UNKNOWN : compare(facts, test);
    enum verdict first = judge(facts, test->first);
    if (test->kind == TEST_NOT)
        return VERDICT_TRUE - first;
    if (first == (test->kind == TEST_OR ? VERDICT_TRUE : VERDICT_FALSE))
        return first;
    enum verdict second = judge(facts, test->second);
    return (test->kind == TEST_OR) == (first > second) ? first : second;
}

enum verdict guard_at_entry(const struct guard *guard, const struct event *enter)
{
    struct call_facts facts = {guard, enter->values, NULL, enter->tid};
    return judge(&facts, guard->condition->tests.len - 1);
}

enum verdict guard_at_exit(const struct guard *guard, struct bytes entry_values,
                           const struct event *exit)
{
    struct call_facts facts = {guard, entry_values, exit, exit->tid};
    return judge(&facts, guard->condition->tests.len - 1);
}

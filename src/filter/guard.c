#include "filter/guard.h"

#include "model/item.h"
#include "model/value.h"

#include <errno.h>
#include <math.h>

/* Where one of the condition's items is among an event's values. */
struct place {
    bool at_exit;
    size_t index;
    const struct type *type;
};

_Static_assert(CONDITION_MAX_TESTS <= 128, "each needs a bit of void_tests");

struct guard {
    const struct condition *condition;
    const struct definition *definition;
    bool needs_exit;
    unsigned __int128 void_tests; /* a bit for each comparison that cannot apply */
    struct place places[];
};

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

static bool place_find(struct fields fields, const struct condition_item *wanted, struct place *out)
{
    /* The parameter that a condition calls (tid) is tid among automatic arguments. */
    const struct term *term = wanted->item->term;
    const char *key = wanted->key, *name = term->kind == TERM_NAME ? term->name : key;
    for (size_t i = 0; i < fields.len; i++) {
        const struct field *field = &fields.items[i];
        if (strcmp(field->key, key) == 0 || strcmp(field->key, name) == 0 ||
            (field->is_result && strcmp(key, "retval") == 0)) {
            out->index = i;
            out->type = field->type;
            return true;
        }
    }
    return false;
}

static struct error *item_missing(const char *key, const struct definition *definition)
{
    SCOPED(buffer) struct buffer known = {0};
    const struct fields sides[] = {definition->entry, definition->exit};
    for (size_t side = 0; side < COUNT(sides); side++)
        for (size_t i = 0; i < sides[side].len; i++)
            buffer_printf(&known, "%s%s", known.len ? ", " : "; it has ",
                          sides[side].items[i].is_result ? "retval" : sides[side].items[i].key);
    return error_usage("'%s' is not recorded for %s%s", key, definition->function,
                       buffer_text(&known));
}

/* What an operand can stand for, as a set. */
enum nature {
    NATURE_INTEGER = 1,
    NATURE_REAL = 2,
    NATURE_TEXT = 4,
    NATURE_NUMBER = NATURE_INTEGER | NATURE_REAL,
};

static const struct type *operand_type(const struct guard *guard, const struct operand *operand)
{
    return operand->kind == OPERAND_ITEM ? guard->places[operand->item].type : NULL;
}

static unsigned nature_of(const struct guard *guard, const struct operand *operand)
{
    const struct type *type = operand_type(guard, operand);
    if (operand->kind == OPERAND_INTEGER && operand->integer == 0)
        return NATURE_NUMBER | NATURE_TEXT; /* it is NULL too */
    if (!type)
        return operand->kind == OPERAND_STRING ? NATURE_TEXT
               : operand->kind == OPERAND_REAL ? NATURE_REAL
                                               : NATURE_NUMBER;
    switch (type->kind) {
    case TYPE_STRUCT:
    case TYPE_ARRAY:
        return 0;
    case TYPE_STRING:
    case TYPE_BYTES:
        return NATURE_TEXT;
    case TYPE_FLOAT:
        return NATURE_REAL;
    case TYPE_FUNCTION:
        return NATURE_NUMBER | NATURE_TEXT;
    default:
        return NATURE_NUMBER;
    }
}

static const struct enumerator *errno_find(struct bytes name)
{
    static _Thread_local struct enumerator found;
    for (found.value = 1; found.value <= EHWPOISON; found.value++) {
        found.name = strerrorname_np((int)found.value);
        if (found.name && strlen(found.name) == name.len &&
            !memcmp(found.name, name.data, name.len))
            return &found;
    }
    return NULL;
}

static const struct enumerator *enumerator_find(const struct type *type, struct bytes name)
{
    if (type && type->display == DISPLAY_ERRNO)
        return errno_find(name);
    if (!type || (type->kind != TYPE_ENUM && type->kind != TYPE_FLAGS))
        return NULL;
    for (size_t i = 0; i < type->count; i++) {
        const char *each = type->enumerators[i].name;
        if (name.len && strlen(each) == name.len && memcmp(each, name.data, name.len) == 0)
            return &type->enumerators[i];
    }
    return NULL;
}

/* A string beside an enum or a set of flags stands for the enumerator of that name. */
static unsigned nature_beside(const struct guard *guard, const struct operand *operand,
                              const struct operand *other)
{
    if (operand->kind == OPERAND_STRING &&
        enumerator_find(operand_type(guard, other), buffer_bytes(&operand->string)))
        return NATURE_NUMBER;
    return nature_of(guard, operand);
}

static struct error *mismatch(const struct guard *guard, const struct operand *left,
                              const struct operand *right)
{
    const struct operand *item = left->kind == OPERAND_ITEM ? left : right;
    if (item == left && right->kind == OPERAND_ITEM && !nature_of(guard, right))
        item = right;
    const struct operand *other = item == left ? right : left;
    const struct type *type = operand_type(guard, item);
    if (!type)
        return error_usage("it mixes kinds of value that do not compare");

    const char *key = guard->condition->items.items[item->item].key;
    unsigned nature = nature_of(guard, item);
    if (!nature)
        return error_usage("%s is a struct or an array; compare one of its members", key);
    if (nature == NATURE_TEXT)
        return error_usage("%s is a string; compare it with \"text\" or NULL", key);
    if (other->kind != OPERAND_STRING)
        return error_usage("%s cannot be used with that kind of value", key);
    if (type->kind == TYPE_ENUM || type->kind == TYPE_FLAGS || type->display == DISPLAY_ERRNO)
        return error_usage("the type of %s has no such enumerator", key);
    return error_usage("%s is a number here; write %s/s to read it as a string", key, key);
}

static struct error *side_check(const struct guard *guard, const struct side *side)
{
    const struct operand *value = &side->value, *mask = &side->mask;
    if (!side->is_masked)
        return nature_of(guard, value) ? NULL : mismatch(guard, value, value);
    unsigned nature = nature_beside(guard, value, mask) & nature_beside(guard, mask, value);
    return nature & NATURE_INTEGER ? NULL : mismatch(guard, value, mask);
}

static struct error *test_check(const struct guard *guard, const struct test *test)
{
    if (test->kind < TEST_TRUE)
        return NULL;
    TRY(side_check(guard, &test->left));
    if (test->kind == TEST_TRUE)
        return NULL;
    TRY(side_check(guard, &test->right));
    const struct operand *left = &test->left.value, *right = &test->right.value;
    if (nature_beside(guard, left, right) & nature_beside(guard, right, left))
        return NULL;
    return mismatch(guard, left, right);
}

/* Always makes the guard, and returns the first thing in it that cannot apply. */
static struct error *guard_bind(const struct condition *condition,
                                const struct definition *definition, struct guard **out)
{
    struct error *first = NULL;
    struct guard *guard = xcalloc(1, sizeof *guard + condition->items.len * sizeof(struct place));
    guard->condition = condition;
    guard->definition = definition;
    guard->needs_exit = condition->needs_exit;
    for (size_t i = 0; i < condition->items.len; i++) {
        const struct condition_item *wanted = &condition->items.items[i];
        struct place *place = &guard->places[i];
        if (!wanted->at_exit && place_find(definition->entry, wanted, place))
            continue;
        if (place_find(definition->exit, wanted, place))
            guard->needs_exit = place->at_exit = true;
        else if (!first)
            first = error_wrap(item_missing(wanted->key, definition), "if:%s", condition->text);
    }
    for (size_t i = 0; i < condition->tests.len; i++) {
        struct error *err = test_check(guard, &condition->tests.items[i]);
        guard->void_tests |= (unsigned __int128)(err != NULL) << i;
        first =
            error_first(first, error_wrap(err, "%s@if:%s", definition->function, condition->text));
    }
    *out = guard;
    return first;
}

struct error *guard_new(const struct condition *condition, const struct definition *definition,
                        struct guard **out)
{
    AUTO(guard) struct guard *guard = NULL;
    TRY(guard_bind(condition, definition, &guard));
    *out = TAKE(guard);
    return NULL;
}

struct guard *guard_new_lenient(const struct condition *condition,
                                const struct definition *definition)
{
    struct guard *guard;
    error_free(guard_bind(condition, definition, &guard));
    return guard;
}

void guard_free(struct guard *guard)
{
    free(guard);
}

bool guard_needs_exit(const struct guard *guard)
{
    return guard->needs_exit;
}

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
        literal->kind == DATUM_TEXT ? enumerator_find(type, literal->text) : NULL;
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

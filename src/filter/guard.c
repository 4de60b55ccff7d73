/* Binding a condition to a definition, and checking its types. */
#include "filter/guard_private.h"

#include "model/item.h"

#include <errno.h>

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
            out->is_variant = type_has_variants(field->type);
            out->type = out->is_variant ? field->type->members[0].type : field->type;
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
    NATURE_VARIANT = 8,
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
    if (guard->places[operand->item].is_variant)
        return NATURE_VARIANT;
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

const struct enumerator *guard_enumerator(const struct type *type, struct bytes name)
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
        guard_enumerator(operand_type(guard, other), buffer_bytes(&operand->string)))
        return NATURE_NUMBER | NATURE_VARIANT;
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
    if (guard->places[item->item].is_variant)
        return error_usage("%s is a Rust enum; compare it with the name of a variant, as in \"%s\"",
                           key, type->count ? type->enumerators[0].name : "");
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
    const struct operand *left = &test->left.value, *right = &test->right.value;
    /* The numbers of variants are ptracer's own, so only their names can be tested. */
    if (nature_of(guard, left) == NATURE_VARIANT &&
        ((test->kind != TEST_EQUAL && test->kind != TEST_UNEQUAL) || right->kind != OPERAND_STRING))
        return mismatch(guard, left, left);
    if (test->kind == TEST_TRUE)
        return NULL;
    TRY(side_check(guard, &test->right));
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

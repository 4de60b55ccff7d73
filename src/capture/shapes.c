/* From an operand's declared type to the type and the shape of what is recorded. */
#include "capture/builder.h"

enum {
    WHOLE_READ_MAX = 1024,   /* a struct or array up to this size is fetched in one read */
    BRIEF_REFERENT_MAX = 64, /* an automatic argument shows a larger one by address */
    EXTENDED_FLOAT_SIZE = 10,
};

/** How far one item has got. */
struct walk {
    struct builder *builder;
    int budget; /* of shapes */
    int depth;
    bool in_union; /* where a pointer may not be the member in use, and is not followed */
};

static struct shaped shape_value(struct walk *walk, struct operand operand);

static struct shaped finish(struct builder *builder, struct type type, struct shape shape,
                            enum value_status status)
{
    if (status)
        shape = (struct shape){SHAPE_UNAVAILABLE, .status = status};
    return (struct shaped){arena_copy(&builder->plan->arena, &type, sizeof type), shape};
}

struct shaped shape_unavailable(struct builder *builder, enum value_status why)
{
    return finish(builder, (struct type){TYPE_SIGNED, .size = ABI_WORD}, (struct shape){0}, why);
}

struct shaped shape_number(struct builder *builder, const struct operand *operand, struct type type)
{
    const struct ctype *own = operand->type;
    uint64_t size = own && own->size < type.size ? own->size : type.size;
    if (operand->bit_size)
        size = (operand->bit_offset + (uint64_t)operand->bit_size + 7) / 8;
    if (size > sizeof(__int128))
        return finish(builder, type, (struct shape){0}, VALUE_TOO_LARGE);
    struct fetched data = operand_fetch(builder, operand, size);
    data.slice.is_signed = own && own->is_signed;
    struct shape shape = {type.kind == TYPE_FUNCTION ? SHAPE_FUNCTION : SHAPE_NUMBER,
                          .data = data.slice, .size = type.size, .bit_offset = operand->bit_offset,
                          .bit_size = operand->bit_size};
    return finish(builder, type, shape, data.status);
}

struct shaped shape_string(struct builder *builder, struct fetched address, int64_t offset)
{
    /* One byte more tells a string that just fits from one that is cut. */
    struct read how = {READ_STRING, .number = offset, .size = builder->string_size + 1};
    struct fetched data = read_memory(builder, address, how);
    struct shape shape = {SHAPE_STRING, .data = data.slice, .size = builder->string_size};
    return finish(builder, (struct type){.kind = TYPE_STRING}, shape, data.status);
}

struct shaped shape_characters(struct builder *builder, const struct operand *array)
{
    uint64_t size = array->type->size;
    if (!size && array->kind == OPERAND_MEMORY)
        return shape_string(builder, array->base, array->offset);
    bool is_long = size > builder->string_size;
    struct fetched data = operand_fetch(builder, array, is_long ? builder->string_size + 1 : size);
    struct shape shape = {is_long ? SHAPE_STRING : SHAPE_CHARACTERS, .data = data.slice,
                          .size = builder->string_size};
    return finish(builder, (struct type){.kind = TYPE_STRING}, shape, data.status);
}

static struct fetched read_counted(struct builder *builder, struct operand at, struct fetched count,
                                   uint32_t stride, uint32_t most)
{
    struct read how = {READ_COUNTED, .b = count.slice, .number = at.offset, .stride = stride,
                       .size = most * stride};
    return count.status ? count : read_memory(builder, at.base, how);
}

struct shaped shape_counted(struct builder *builder, enum type_kind kind, struct operand at,
                            struct fetched count, uint32_t most)
{
    struct fetched data = read_counted(builder, at, count, 1, most ? most : 1);
    struct shape shape = {SHAPE_COUNTED, .data = data.slice, .count = count.slice};
    return finish(builder, (struct type){.kind = kind}, shape, data.status);
}

static struct fetched word_of(struct builder *builder, struct operand whole, int64_t offset)
{
    struct operand part = operand_part(whole, offset, NULL);
    return operand_fetch(builder, &part, ABI_WORD);
}

static struct fetched either(struct builder *builder, struct fetched mask, struct fetched if_set,
                             struct fetched if_clear)
{
    struct fetched difference = read_compute(builder, if_set, OPERATION_XOR, if_clear);
    return read_compute(builder, if_clear, OPERATION_XOR,
                        read_compute(builder, difference, OPERATION_AND, mask));
}

/* The low bit says that the text is elsewhere; else the rest of that byte is its length. */
static struct shaped shape_short_text(struct builder *builder, struct operand text)
{
    if (text.kind != OPERAND_MEMORY)
        return finish(builder, (struct type){.kind = TYPE_STRING}, (struct shape){0},
                      VALUE_UNKNOWN_PLACE);
    struct fetched first = operand_fetch(builder, &text, 1), one = read_constant(builder, 1);
    struct fetched is_long = read_compute(builder, (struct fetched){0}, OPERATION_SUBTRACT,
                                          read_compute(builder, first, OPERATION_AND, one));
    struct fetched inside =
        read_compute(builder, text.base, OPERATION_ADD, read_constant(builder, text.offset + 1));
    struct fetched length = read_compute(builder, first, OPERATION_SHIFT_RIGHT, one);
    length = either(builder, is_long, word_of(builder, text, text.type->length_offset), length);
    struct fetched data =
        either(builder, is_long, word_of(builder, text, text.type->data_offset), inside);
    return shape_counted(builder, TYPE_STRING, operand_at(data, NULL), length,
                         builder->string_size);
}

/** The first elements, as many as the budget allows. `shape` has the count and the guard. */
static struct shaped shape_elements(struct walk *walk, struct operand first, uint64_t count,
                                    struct shape shape)
{
    struct arena *arena = &walk->builder->plan->arena;
    int before = walk->budget;
    struct shaped model = shape_value(walk, first);
    int cost = before - walk->budget;
    uint64_t affordable = cost > 0 && before > cost ? (uint64_t)(before / cost) : 1;
    shape.child_count = count < affordable ? count : affordable;
    struct shape *children = ARENA_NEW(arena, struct shape, shape.child_count);
    for (size_t i = 0; i < shape.child_count; i++) {
        walk->budget = before; /* so that every element comes out with the same type */
        struct operand element = operand_part(first, (int64_t)(i * first.type->size), first.type);
        children[i] = i ? shape_value(walk, element).shape : model.shape;
    }
    walk->budget = before - cost * (int)shape.child_count;
    shape.children = children;
    return finish(walk->builder, (struct type){TYPE_ARRAY, .element = model.type}, shape, VALUE_OK);
}

/** Whether all of its parts can be shown from a copy of its bytes. */
static bool is_self_contained(const struct ctype *type)
{
    if (type->kind == CTYPE_ARRAY)
        return is_self_contained(type->target);
    for (size_t i = 0; type->kind == CTYPE_STRUCT && i < type->count; i++)
        if (type->members[i].offset_slot || !is_self_contained(type->members[i].type))
            return false;
    return type->idiom != IDIOM_SHORT_TEXT;
}

/* A plan cannot divide, but an exact division by an odd number is a multiplication modulo 2^64. */
static struct fetched divide_exactly(struct builder *builder, struct fetched number,
                                     uint64_t divisor)
{
    int shift = __builtin_ctzll(divisor);
    uint64_t odd = divisor >> shift, inverse = odd;
    while (odd * inverse != 1)
        inverse *= 2 - odd * inverse;
    number = read_compute(builder, number, OPERATION_SHIFT_RIGHT, read_constant(builder, shift));
    return read_compute(builder, number, OPERATION_MULTIPLY, read_constant(builder, inverse));
}

static struct shaped shape_idiom(struct walk *walk, struct operand whole)
{
    struct builder *builder = walk->builder;
    const struct ctype *type = whole.type;
    if (type->idiom == IDIOM_SHORT_TEXT)
        return shape_short_text(builder, whole);
    struct operand at = operand_at(word_of(builder, whole, type->data_offset), NULL);
    struct fetched count = word_of(builder, whole, type->length_offset);
    if (type->idiom == IDIOM_TEXT)
        return shape_counted(builder, TYPE_STRING, at, count, builder->string_size);
    const struct ctype *element = ctype_target(type);
    if (!element->size || element->size > WHOLE_READ_MAX)
        return shape_unavailable(builder, element->size ? VALUE_TOO_LARGE : VALUE_UNKNOWN_TYPE);
    if (type->idiom == IDIOM_RANGE)
        count = divide_exactly(builder, read_compute(builder, count, OPERATION_SUBTRACT, at.base),
                               element->size);
    struct fetched data = read_counted(builder, at, count, element->size, ELEMENTS_MAX);
    if (!is_self_contained(element) && !data.status) /* its parts are found by its address */
        return shape_elements(walk, operand_part(at, 0, element), ELEMENTS_MAX,
                              (struct shape){SHAPE_ARRAY, .count = count.slice});
    struct operand first = {element, .kind = OPERAND_READ, .base = data};
    struct shaped shaped = shape_elements(walk, first, ELEMENTS_MAX,
                                          (struct shape){SHAPE_ARRAY, .count = count.slice});
    if (data.status)
        shaped.shape = (struct shape){SHAPE_UNAVAILABLE, .status = data.status};
    return shaped;
}

static bool has_content(const struct ctype *type)
{
    for (size_t i = 0; type->kind == CTYPE_STRUCT && i < type->count; i++)
        if (!type->members[i].is_artificial &&
            (!type->members[i].is_base || has_content(type->members[i].type)))
            return true;
    return type->kind != CTYPE_STRUCT;
}

/** Fetches the value in one go if it can. Returns a byte whose loss means that all is lost. */
static struct fetched gather(struct builder *builder, struct operand *whole)
{
    uint64_t size = whole->type->size;
    if (!size || (whole->kind == OPERAND_LOCATED && !has_content(whole->type)))
        return (struct fetched){0};
    if (whole->kind == OPERAND_LOCATED)
        return (struct fetched){.status =
                                    whole->location.count ? VALUE_OK : whole->location.missing};
    if (whole->kind == OPERAND_MEMORY && size <= WHOLE_READ_MAX && is_self_contained(whole->type))
        *whole = (struct operand){whole->type, .kind = OPERAND_READ,
                                  .base = operand_fetch(builder, whole, size)};
    return operand_fetch(builder, whole, 1);
}

struct members {
    VEC(struct type_member) types;
    VEC(struct shape) shapes;
};

static void add_member(struct walk *walk, struct members *members, const char *name,
                       struct operand operand)
{
    AUTO_FREE char *unique = xstrdup(name);
    vec_foreach(earlier, &members->types) {
        if (strcmp(earlier->name, name) == 0) {
            free(unique);
            unique = xasprintf("%s#%zu", name, members->types.len);
        }
    }
    struct shaped shaped = shape_value(walk, operand);
    vec_push(&members->types,
             (struct type_member){arena_strdup(&walk->builder->plan->arena, unique), shaped.type});
    vec_push(&members->shapes, shaped.shape);
}

static void add_members(struct walk *walk, struct members *members, struct operand whole)
{
    bool was_in_union = walk->in_union;
    walk->in_union |= whole.type->is_union;
    for (size_t i = 0; i < whole.type->count; i++) {
        const struct member *member = &whole.type->members[i];
        const struct ctype *type = member->type;
        if (member->is_artificial || (member->is_base && !has_content(type)) ||
            (type->kind == CTYPE_ARRAY && !type->size))
            continue;
        struct operand part = operand_member(walk->builder, whole, member);
        if (member->name)
            add_member(walk, members, member->name, part);
        else if (type->kind == CTYPE_STRUCT)
            add_members(walk, members, part);
    }
    walk->in_union = was_in_union;
}

static struct shaped shape_struct(struct walk *walk, struct operand whole, struct slice guard)
{
    struct members members = {0};
    const struct ctype *half = whole.type->target;
    if (whole.type->kind == CTYPE_COMPLEX) {
        add_member(walk, &members, "real", operand_part(whole, 0, half));
        add_member(walk, &members, "imag", operand_part(whole, (int64_t)half->size, half));
    } else {
        add_members(walk, &members, whole);
    }
    struct arena *arena = &walk->builder->plan->arena;
    size_t count = members.types.len;
    struct type type = {
        TYPE_STRUCT, .count = count,
        .members = arena_copy(arena, members.types.items, count * sizeof(struct type_member))};
    struct shape shape = {SHAPE_STRUCT, .data = guard, .child_count = count,
                          .children =
                              arena_copy(arena, members.shapes.items, count * sizeof shape)};
    vec_free(&members.types);
    vec_free(&members.shapes);
    return finish(walk->builder, type, shape, VALUE_OK);
}

static struct shaped shape_variants(struct walk *walk, struct operand whole)
{
    struct builder *builder = walk->builder;
    struct arena *arena = &builder->plan->arena;
    const struct ctype *own = whole.type;
    const struct premise *outer = builder->draft->premise;
    struct fetched tag = variant_tag(builder, &whole);
    struct enumerator *names = ARENA_NEW(arena, struct enumerator, own->count);
    struct type_member *members = ARENA_NEW(arena, struct type_member, 1 + own->count);
    struct shape *children = ARENA_NEW(arena, struct shape, own->count);
    for (size_t i = 0; i < own->count; i++) {
        const struct member *member = &own->members[i];
        premise_add(builder, own, i, tag.slice);
        struct shaped shaped = shape_value(walk, operand_member(builder, whole, member));
        builder->draft->premise = outer;
        names[i] = (struct enumerator){arena_strdup(arena, member->name), .value = i};
        members[1 + i] = (struct type_member){names[i].name, shaped.type};
        children[i] = shaped.shape;
        children[i].tag = own->variants->values[i];
        children[i].is_default = own->variants->has_default && i + 1 == own->count;
    }
    struct type index = {TYPE_ENUM, .size = sizeof(uint16_t), .count = own->count,
                         .enumerators = names};
    members[0] = (struct type_member){TYPE_VARIANT_KEY, arena_copy(arena, &index, sizeof index)};
    struct shape shape = {SHAPE_VARIANTS, .data = tag.slice, .size = index.size,
                          .children = children, .child_count = own->count};
    return finish(builder, (struct type){TYPE_STRUCT, .count = 1 + own->count, .members = members},
                  shape, tag.status);
}

static struct shaped shape_aggregate(struct walk *walk, struct operand whole)
{
    const struct ctype *type = whole.type;
    if (type->kind == CTYPE_ARRAY && type->target->is_character && type->target->size == 1)
        return shape_characters(walk->builder, &whole);
    if (walk->depth >= TYPE_MAX_DEPTH - 2)
        return shape_unavailable(walk->builder, VALUE_TOO_LARGE);
    walk->depth++;
    struct shaped shaped;
    if (type->idiom != IDIOM_NONE && (!walk->in_union || type->kind == CTYPE_OPAQUE)) {
        shaped = shape_idiom(walk, whole);
    } else {
        struct fetched guard = gather(walk->builder, &whole);
        /* An array with no stated length is shown as cut after no elements. */
        struct shape array = {SHAPE_ARRAY, .data = guard.slice, .fixed_count = type->count ?: 1};
        if (type->kind == CTYPE_ARRAY)
            shaped = shape_elements(walk, operand_part(whole, 0, type->target),
                                    type->count < ELEMENTS_MAX ? type->count : ELEMENTS_MAX, array);
        else if (type->variants)
            shaped = shape_variants(walk, whole);
        else
            shaped = shape_struct(walk, whole, guard.slice);
        if (guard.status)
            shaped.shape = (struct shape){SHAPE_UNAVAILABLE, .status = guard.status};
    }
    walk->depth--;
    return shaped;
}

static struct shaped shape_pointer(struct walk *walk, const struct operand *pointer)
{
    enum pointee pointee = pointer->type->pointee;
    if (pointee == POINTEE_TEXT && !walk->in_union && !pointer->type->is_reference)
        return shape_string(walk->builder, operand_number(walk->builder, pointer), 0);
    enum type_kind kind = pointee == POINTEE_CODE ? TYPE_FUNCTION : TYPE_POINTER;
    return shape_number(walk->builder, pointer, (struct type){kind, .size = ABI_WORD});
}

static struct type number_type(const struct ctype *own)
{
    struct type type = {own->is_signed ? TYPE_SIGNED : TYPE_UNSIGNED, .size = own->size};
    if (own->kind == CTYPE_INTEGER) {
        type.display = own->is_character ? DISPLAY_CHAR : own->display;
    } else if (own->kind == CTYPE_ENUM) {
        type.kind = own->is_flags ? TYPE_FLAGS : TYPE_ENUM;
        type.is_signed = own->is_signed;
        type.count = own->count;
        type.enumerators = own->enumerators;
    } else {
        type.kind = own->kind == CTYPE_BOOL ? TYPE_BOOL : TYPE_FLOAT;
        type.size = own->is_extended ? EXTENDED_FLOAT_SIZE : own->size;
    }
    return type;
}

static struct shaped shape_value(struct walk *walk, struct operand operand)
{
    const struct ctype *type = operand.type;
    if (--walk->budget < 0)
        return shape_unavailable(walk->builder, VALUE_TOO_LARGE);
    if (type->idiom != IDIOM_NONE)
        return shape_aggregate(walk, operand);
    switch (type->has_unknown_width ? CTYPE_OPAQUE : type->kind) {
    case CTYPE_VOID:
    case CTYPE_OPAQUE:
        return shape_unavailable(walk->builder, VALUE_UNKNOWN_TYPE);
    case CTYPE_POINTER:
        return shape_pointer(walk, &operand);
    case CTYPE_COMPLEX:
    case CTYPE_ARRAY:
    case CTYPE_STRUCT:
        return shape_aggregate(walk, operand);
    default:
        return shape_number(walk->builder, &operand, number_type(type));
    }
}

struct shaped shape_declared(struct builder *builder, struct operand operand, bool is_automatic)
{
    if (!operand.type) {
        struct type word = {TYPE_SIGNED, DISPLAY_AUTO, .size = ABI_WORD};
        struct type real = {TYPE_FLOAT, .size = sizeof(double)};
        return shape_number(builder, &operand, operand.is_float ? real : word);
    }
    if (operand.kind == OPERAND_LOCATED && operand.location.missing == VALUE_GO_CONVENTION)
        return shape_unavailable(builder, VALUE_GO_CONVENTION);
    if (operand.type->is_reference && operand.type->pointee != POINTEE_CODE) {
        const struct ctype *referent = ctype_target(operand.type);
        if (referent->idiom != IDIOM_NONE ||
            (referent->kind != CTYPE_OPAQUE &&
             (!is_automatic || referent->size <= BRIEF_REFERENT_MAX)))
            operand = operand_follow(builder, &operand);
    }
    return shape_value(&(struct walk){builder, .budget = SHAPES_MAX}, operand);
}

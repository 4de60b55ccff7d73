/* The operators of items: members, indexes, dereferences and casts. */
#include "base/text.h"
#include "capture/builder.h"

#include <inttypes.h>

enum {
    NAMES_LISTED = 40
};

static const char cast_advice[] = "cast it, as in ((TYPE *)arg1)->member, or read *(ITEM+OFFSET)";

char *name_list_join(struct name_list *names)
{
    struct buffer text = {0};
    for (size_t i = 0; i < names->len; i++) {
        if (i < NAMES_LISTED)
            buffer_printf(&text, "%s%s",
                          !i                    ? ""
                          : i + 1 == names->len ? " and "
                                                : ", ",
                          names->items[i]);
        else if (i == NAMES_LISTED)
            buffer_printf(&text, " and %zu more", names->len - i);
        free(names->items[i]);
    }
    vec_free(names);
    buffer_add_byte(&text, 0);
    return (char *)text.items;
}

static bool is_transparent(const struct member *member)
{
    return (member->is_base || !member->name) && member->type->kind == CTYPE_STRUCT;
}

void ctype_member_names(const struct ctype *type, struct name_list *out)
{
    for (size_t i = 0; type->kind == CTYPE_STRUCT && i < type->count; i++) {
        const struct member *member = &type->members[i];
        if (is_transparent(member))
            ctype_member_names(member->type, out);
        else if (member->name && !member->is_artificial)
            vec_push(out, xstrdup(member->name));
    }
}

struct operand operand_follow(struct builder *builder, const struct operand *pointer)
{
    return operand_at(operand_number(builder, pointer), ctype_target(pointer->type));
}

struct operand operand_settle(struct builder *builder, struct operand operand)
{
    return operand.type && operand.type->is_reference ? operand_follow(builder, &operand) : operand;
}

struct operand operand_member(struct builder *builder, struct operand whole,
                              const struct member *member)
{
    struct operand part = operand_part(whole, (int64_t)(member->bit_offset / 8), member->type);
    part.bit_offset = member->bit_offset % 8;
    part.bit_size = member->bit_size;
    if (!member->offset_slot)
        return part;
    if (whole.kind != OPERAND_MEMORY)
        return (struct operand){member->type, .location = location_missing(VALUE_UNKNOWN_PLACE)};
    struct read slot = {READ_MEMORY, .number = member->offset_slot, .size = ABI_WORD};
    struct fetched offset = read_memory(builder, operand_fetch(builder, &whole, ABI_WORD), slot);
    part.base = read_compute(builder, whole.base, OPERATION_ADD, offset);
    return part;
}

/** The member of `type` that has the name, or else holds one that has. */
static const struct member *member_toward(const struct ctype *type, const char *name)
{
    for (size_t i = 0; i < type->count; i++)
        if (type->members[i].name && strcmp(type->members[i].name, name) == 0)
            return &type->members[i];
    for (size_t i = 0; i < type->count; i++)
        if (is_transparent(&type->members[i]) && member_toward(type->members[i].type, name))
            return &type->members[i];
    return NULL;
}

static struct error *needs_layout(const struct ctype *type)
{
    if (type->kind == CTYPE_VOID)
        return error_usage("it points to void; %s", cast_advice);
    if (type->kind == CTYPE_OPAQUE)
        return error_usage("the layout of %s is not known; %s", type->name, cast_advice);
    return NULL;
}

static struct error *select_member(struct builder *builder, const char *name,
                                   struct operand *operand)
{
    if (!operand->type)
        return error_usage("its type is not known; %s", cast_advice);
    if (operand->type->kind == CTYPE_POINTER)
        *operand = operand_follow(builder, operand);
    else if (operand->type->kind == CTYPE_ARRAY)
        operand->type = operand->type->target;
    const struct ctype *type = operand->type;
    TRY(needs_layout(type));
    if (type->kind != CTYPE_STRUCT)
        return error_usage("'%s' is asked of %s, which has no members", name, type->name);
    AUTO_FREE char *field = xasprintf("__%s", name); /* as DWARF calls the field .0 of a tuple */
    if (name[0] >= '0' && name[0] <= '9' && member_toward(type, field))
        name = field;
    const struct member *member = member_toward(type, name);
    if (!member) {
        struct name_list names = {0};
        ctype_member_names(type, &names);
        AUTO_FREE char *joined = name_list_join(&names);
        return error_usage("%s has no member '%s'; it has %s", type->name, name,
                           joined[0] ? joined : "none");
    }
    if (type->variants) {
        struct fetched tag = variant_tag(builder, operand);
        premise_add(builder, type, member - type->members, tag.slice);
        if (tag.status)
            *operand = (struct operand){type, .location = location_missing(tag.status)};
    }
    for (;; member = member_toward(member->type, name)) {
        *operand = operand_member(builder, *operand, member);
        if (member->name && strcmp(member->name, name) == 0)
            return NULL;
    }
}

static struct error *select_element(struct builder *builder, int64_t index, struct operand *operand)
{
    const struct ctype *type = operand->type;
    if (!type)
        return error_usage("its type is not known; %s", cast_advice);
    if (type->kind == CTYPE_POINTER) {
        *operand = operand_follow(builder, operand);
        TRY(needs_layout(operand->type));
    } else if (type->kind == CTYPE_ARRAY) {
        /* An array of one or none is the old way to end a struct with more. */
        bool is_open = type->count <= 1 && operand->kind == OPERAND_MEMORY;
        if (index < 0 || ((uint64_t)index >= type->count && !is_open))
            return error_usage("%" PRId64 " is outside an array of %" PRIu64, index, type->count);
        operand->type = type->target;
    } else {
        return error_usage("%s is not a pointer or an array", type->name);
    }
    *operand =
        operand_part(*operand, (int64_t)((uint64_t)index * operand->type->size), operand->type);
    return NULL;
}

/** A number's value, or an array's address. */
static struct error *as_address(struct builder *builder, const struct operand *operand,
                                struct fetched *out)
{
    const struct ctype *type = operand->type;
    if (type && type->kind == CTYPE_ARRAY && operand->kind == OPERAND_MEMORY)
        *out = read_compute(builder, operand->base, OPERATION_ADD,
                            read_constant(builder, operand->offset));
    else if (type ? type->kind == CTYPE_POINTER || type->kind == CTYPE_INTEGER : !operand->is_float)
        *out = operand_number(builder, operand);
    else
        return error_usage("%s cannot be an address", type ? type->name : "a float");
    return NULL;
}

static struct error *select_word(struct builder *builder, int64_t offset, struct operand *operand)
{
    struct fetched address = {0};
    TRY(as_address(builder, operand, &address));
    *operand = operand_part(operand_at(address, NULL), offset, NULL);
    return NULL;
}

static struct error *move_address(struct builder *builder, int64_t offset, struct operand *operand)
{
    const struct ctype *type = operand->type;
    struct fetched address = {0};
    TRY(as_address(builder, operand, &address));
    address = read_compute(builder, address, OPERATION_ADD, read_constant(builder, offset));
    bool is_text = type && type->pointee == POINTEE_TEXT && !type->is_reference;
    *operand = (struct operand){is_text ? type : NULL, .kind = OPERAND_READ, .base = address};
    return NULL;
}

static struct error *dereference(struct builder *builder, struct operand *operand)
{
    const struct ctype *type = operand->type;
    if (!type || (type->kind == CTYPE_POINTER && ctype_target(type)->kind == CTYPE_VOID))
        return select_word(builder, 0, operand);
    return select_element(builder, 0, operand);
}

static const struct ctype *type_for_cast(const struct plan_request *request, const char *name)
{
    const struct ctype *type = type_built_in(name);
    if (!type && request->types)
        type = type_named(request->types, NULL, name);
    if (!type)
        type = type_named(request->function->image, request->function, name);
    for (size_t i = 0; i < request->other_count && !type; i++)
        type = type_named(request->others[i], NULL, name);
    struct images libraries = type ? (struct images){0} : libraries_to_come(request);
    for (size_t i = 0; i < libraries.len && !type; i++)
        type = type_named(libraries.items[i], NULL, name);
    return type;
}

static struct error *cast(struct builder *builder, const struct term *term, struct operand *operand)
{
    const char *name = term->name;
    if (text_starts_with(name, "const "))
        name += strlen("const ");
    const struct ctype *type = type_for_cast(builder->request, name);
    if (!type)
        return error_usage("no type '%s' is known; --types FILE takes types from any object file "
                           "built with -g",
                           name);
    struct fetched address = {0};
    TRY(as_address(builder, operand, &address));
    for (int64_t stars = 0; stars < term->number; stars++) {
        struct ctype pointer = {
            CTYPE_POINTER,
            "a pointer",
            ABI_WORD,
            ABI_WORD,
            .target = type,
            .pointee = type->is_character && type->size == 1 ? POINTEE_TEXT : POINTEE_DATA};
        type = arena_copy(&builder->scratch, &pointer, sizeof pointer);
    }
    if (!address.status && address.slice.size < ABI_WORD)
        address = read_compute(builder, address, OPERATION_OR, (struct fetched){0});
    *operand = (struct operand){type, .kind = OPERAND_READ, .base = address};
    return NULL;
}

struct error *term_evaluate(struct builder *builder, const struct term *term,
                            const struct item *item, struct operand *out)
{
    if (!term->operand)
        return root_evaluate(builder, term, item, out);
    TRY(term_evaluate(builder, term->operand, item, out));
    if (!out->type && out->kind == OPERAND_LOCATED && out->location.missing == VALUE_GO_CONVENTION)
        return NULL;
    if (term->kind == TERM_WORD)
        return select_word(builder, term->number, out);
    if (term->kind == TERM_OFFSET)
        return move_address(builder, term->number, out);
    if (term->kind == TERM_CAST)
        return cast(builder, term, out);
    bool was_reference = out->type && out->type->is_reference;
    *out = operand_settle(builder, *out);
    if (term->kind == TERM_DEREF)
        return was_reference && out->type->kind != CTYPE_POINTER ? NULL : dereference(builder, out);
    if (term->kind == TERM_INDEX)
        return select_element(builder, term->number, out);
    return select_member(builder, term->name, out);
}

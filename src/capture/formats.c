/* What an item's /FORMAT makes of its value. */
#include "capture/builder.h"

static struct error *not_for(const struct item *item, const struct operand *operand)
{
    return error_usage("/%c does not apply to %s", item->format,
                       operand->type ? operand->type->name : "a float");
}

static bool is_integral(const struct ctype *type)
{
    return type->kind == CTYPE_INTEGER || type->kind == CTYPE_BOOL || type->kind == CTYPE_ENUM ||
           type->kind == CTYPE_POINTER;
}

static bool can_be_address(const struct operand *operand)
{
    const struct ctype *type = operand->type;
    return type ? is_integral(type) && type->size == ABI_WORD : !operand->is_float;
}

static struct error *as_integer(struct builder *builder, const struct item *item,
                                struct operand operand, struct shaped *out)
{
    const struct ctype *own = operand.type;
    bool is_raw = own && own->kind == CTYPE_FLOAT && item->format == FORMAT_HEX;
    if (own && !is_integral(own) && (!is_raw || own->is_extended))
        return not_for(item, &operand);
    struct type type = {TYPE_UNSIGNED, .size = own ? own->size : ABI_WORD};
    switch (item->format) {
    case FORMAT_SIGNED:
        type.kind = TYPE_SIGNED;
        break;
    case FORMAT_UNSIGNED:
        break;
    case FORMAT_HEX:
    case FORMAT_OCTAL:
        type.display = item->format == FORMAT_HEX ? DISPLAY_HEX : DISPLAY_OCTAL;
        break;
    case FORMAT_CHAR:
        type = (struct type){own && !own->is_signed ? TYPE_UNSIGNED : TYPE_SIGNED, DISPLAY_CHAR,
                             .size = own ? own->size : 1};
        break;
    default:
        type.kind = !own || own->is_signed ? TYPE_SIGNED : TYPE_UNSIGNED;
        type.display = own && own->kind != CTYPE_POINTER ? DISPLAY_DECIMAL : DISPLAY_AUTO;
    }
    if (item->bits == 80)
        return error_usage("only a float can have 80 bits");
    type.size = item->bits ? item->bits / 8 : type.size;
    *out = shape_number(builder, &operand, type);
    return NULL;
}

static struct error *as_float(struct builder *builder, const struct item *item,
                              struct operand operand, struct shaped *out)
{
    if (operand.type && operand.type->kind != CTYPE_FLOAT && operand.type->kind != CTYPE_COMPLEX)
        return error_usage("/f does not apply to %s; floating-point arguments are fpargN",
                           operand.type->name);
    if (!operand.type && item->bits && item->bits < 32)
        return error_usage("a float has 32, 64 or 80 bits");
    unsigned size = item->bits ? item->bits / 8 : sizeof(double);
    *out = operand.type ? shape_declared(builder, operand, false)
                        : shape_number(builder, &operand, (struct type){TYPE_FLOAT, .size = size});
    return NULL;
}

static struct error *as_pointer(struct builder *builder, const struct item *item,
                                struct operand operand, struct shaped *out)
{
    const struct ctype *type = operand.type;
    if (type && type->kind == CTYPE_ARRAY && operand.kind == OPERAND_MEMORY)
        operand = (struct operand){.kind = OPERAND_READ,
                                   .base = read_compute(builder, operand.base, OPERATION_ADD,
                                                        read_constant(builder, operand.offset))};
    else if (type ? !is_integral(type) : operand.is_float)
        return not_for(item, &operand);
    *out = shape_number(builder, &operand, (struct type){TYPE_POINTER, .size = ABI_WORD});
    return NULL;
}

static bool is_text(const struct ctype *type)
{
    return type && (type->idiom == IDIOM_TEXT || type->idiom == IDIOM_SHORT_TEXT);
}

static struct error *as_string(struct builder *builder, const struct item *item,
                               struct operand operand, struct shaped *out)
{
    /* With no type to go by, /S means the std::string of libstdc++. */
    static const struct ctype usual_string = {CTYPE_OPAQUE, .idiom = IDIOM_TEXT,
                                              .length_offset = ABI_WORD};
    const struct ctype *type = operand.type;
    if (type && type->kind == CTYPE_POINTER && is_text(ctype_target(type)))
        operand = operand_follow(builder, &operand);
    else if (item->format == FORMAT_STD_STRING && can_be_address(&operand))
        operand = operand_at(operand_number(builder, &operand), &usual_string);

    if (is_text(operand.type))
        *out = shape_declared(builder, operand, false);
    else if (can_be_address(&operand))
        *out = shape_string(builder, operand_number(builder, &operand), 0);
    else if (!type || type->kind != CTYPE_ARRAY || type->target->size != 1 ||
             item->format == FORMAT_STD_STRING)
        return not_for(item, &operand);
    else if (type->count <= 1 && operand.kind == OPERAND_MEMORY)
        *out = shape_string(builder, operand.base, operand.offset);
    else
        *out = shape_characters(builder, &operand);
    return NULL;
}

static struct error *length_of(struct builder *builder, const struct item *item,
                               struct fetched *out)
{
    struct operand length;
    TRY(term_evaluate(builder, item->term, item, &length));
    length = operand_settle(builder, length);
    if (length.type ? !is_integral(length.type) || length.type->kind == CTYPE_POINTER
                    : length.is_float)
        return error_usage("the length, %s, is not an integer", item->key);
    if (item->bits && item->bits < 64 && !length.type) {
        *out = operand_fetch(builder, &length, item->bits / 8);
        out->slice.is_signed = item->format != FORMAT_UNSIGNED && item->format != FORMAT_HEX;
        return NULL;
    }
    *out = operand_number(builder, &length);
    out->slice.is_signed = !length.type || length.type->is_signed;
    return NULL;
}

static struct error *as_bytes(struct builder *builder, const struct item *item,
                              struct operand operand, struct shaped *out)
{
    if (can_be_address(&operand))
        operand = operand_at(operand_number(builder, &operand), NULL);
    else if (operand.kind != OPERAND_MEMORY || operand.bit_size)
        return error_usage("/b needs a pointer, or something that lies in memory");
    struct fetched count = {0};
    uint32_t most = builder->string_size;
    if (item->length_item) {
        TRY(length_of(builder, item->length_item, &count));
    } else {
        count = read_constant(builder, item->length);
        most = item->length < STRING_SIZE_MAX ? item->length : STRING_SIZE_MAX;
    }
    *out = shape_counted(builder, TYPE_BYTES, operand, count, most);
    return NULL;
}

static struct error *as_asked(struct builder *builder, const struct item *item, struct shaped *out)
{
    struct operand operand;
    TRY(term_evaluate(builder, item->term, item, &operand));
    if (item->format == FORMAT_DECLARED && !item->bits) {
        *out = shape_declared(builder, operand, false);
        return NULL;
    }
    if (operand.kind == OPERAND_LOCATED && operand.location.missing == VALUE_GO_CONVENTION) {
        *out = shape_unavailable(builder, VALUE_GO_CONVENTION);
        return NULL;
    }
    if (item->format == FORMAT_POINTER)
        return as_pointer(builder, item, operand, out);
    operand = operand_settle(builder, operand);
    bool is_float = operand.type ? operand.type->kind == CTYPE_FLOAT : operand.is_float;
    switch (item->format) {
    case FORMAT_STRING:
    case FORMAT_STD_STRING:
        return as_string(builder, item, operand, out);
    case FORMAT_BYTES:
        return as_bytes(builder, item, operand, out);
    case FORMAT_FLOAT:
        return as_float(builder, item, operand, out);
    case FORMAT_DECLARED:
        return (is_float ? as_float : as_integer)(builder, item, operand, out);
    default:
        return as_integer(builder, item, operand, out);
    }
}

struct error *shape_item(struct builder *builder, const struct item *item, struct shaped *out)
{
    struct error *err = as_asked(builder, item, out);
    struct draft *draft = builder->draft;
    /* An item that goes through variants of Rust enums has a value only while they are in use. */
    for (; !err && draft->premise; draft->premise = draft->premise->outer) {
        struct fetched holds = premise_mask(builder);
        const struct shape *child =
            arena_copy(&builder->plan->arena, &out->shape, sizeof out->shape);
        out->shape = holds.status ? (struct shape){SHAPE_UNAVAILABLE, .status = holds.status}
                                  : (struct shape){SHAPE_IF, VALUE_NOT_APPLICABLE, holds.slice,
                                                   .children = child, .child_count = 1};
    }
    draft->premise = NULL;
    return err;
}

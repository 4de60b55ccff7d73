#include "model/value.h"

#include <math.h>

const char *value_reason(enum value_status status)
{
    switch (status) {
    case VALUE_OK:
    case VALUE_NULL:
        return NULL;
    case VALUE_UNREADABLE:
        return "unreadable memory";
    case VALUE_NULL_POINTER:
        return "null pointer";
    case VALUE_OPTIMISED_OUT:
        return "optimised out";
    case VALUE_NO_RETURN:
        return "the call did not return";
    case VALUE_TOO_LARGE:
        return "too large to record";
    case VALUE_UNKNOWN_PLACE:
        return "its place is not known";
    case VALUE_UNKNOWN_TYPE:
        return "its type is not decoded";
    case VALUE_UNUSED_RESULT:
        return "the compiler may have dropped it";
    case VALUE_GO_CONVENTION:
        return "Go's calling convention is not decoded";
    case VALUE_NOT_LOADED:
        return "not found in this process";
    case VALUE_NOT_APPLICABLE:
        return "the item does not apply to this call";
    }
    return "a reason from a newer ptracer";
}

struct value value_read(struct cursor *cursor, const struct type *type)
{
    struct value value = {.status = cursor_byte(cursor)};
    if (value.status != VALUE_OK)
        return value;
    switch (type->kind) {
    case TYPE_STRUCT:
        value.count = type->count;
        break;
    case TYPE_FUNCTION:
        value.address = cursor_fixed(cursor, sizeof value.address);
        value.data = cursor_bytes(cursor, cursor_varint(cursor));
        break;
    case TYPE_STRING:
    case TYPE_BYTES:
    case TYPE_ARRAY: {
        uint64_t header = cursor_varint(cursor);
        value.cut = header & 1;
        if (type->kind != TYPE_ARRAY)
            value.data = cursor_bytes(cursor, header >> 1);
        else if (header >> 1 <= cursor->rest.len) /* an element takes at least a byte */
            value.count = header >> 1;
        else
            cursor->failed = true;
        break;
    }
    default:
        value.data = cursor_bytes(cursor, type->size);
    }
    return value;
}

void value_skip(struct cursor *cursor, const struct type *type)
{
    struct value value = value_read(cursor, type);
    for (size_t i = 0; i < value.count && !cursor->failed; i++)
        value_skip(cursor, type->kind == TYPE_ARRAY ? type->element : type->members[i].type);
}

struct variant value_read_variant(struct cursor *cursor, const struct type *type)
{
    struct variant variant = {0};
    for (size_t i = 0; i < type->count; i++) {
        struct cursor ahead = *cursor;
        if (i && cursor_byte(&ahead) != VALUE_NULL)
            variant = (struct variant){&type->members[i], *cursor};
        value_skip(cursor, type->members[i].type);
    }
    return variant;
}

__int128 value_integer(const struct value *value, const struct type *type)
{
    __int128 number = 0;
    size_t size = value->data.len;
    if (size == 0 || size > sizeof number)
        return 0;
    bool is_signed = type->kind == TYPE_SIGNED || (type->kind == TYPE_ENUM && type->is_signed);
    if (is_signed && value->data.data[size - 1] & 0x80)
        number = -1;
    memcpy(&number, value->data.data, size);
    return number;
}

static double half_to_double(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

__float128 value_real(const struct value *value)
{
    union {
        __float128 quad;
        long double extended;
        double real;
        float single;
        uint16_t half;
    } number = {0};
    if (value->data.len == 0 || value->data.len > sizeof number)
        return 0;
    memcpy(&number, value->data.data, value->data.len);
    switch (value->data.len) {
    case 2:
        return half_to_double(number.half);
    case 4:
        return number.single;
    case 8:
        return number.real;
    case 10:
        return number.extended;
    default:
        return number.quad;
    }
}

#include "formats/json/values.h"

#include "formats/json/put.h"

#define MOST_EXACT (UINT64_C(1) << 53) /* of the integers in a double */

/** A value's place in its item. It is only spelled out for a remark, which is rare. */
struct path {
    const struct path *parent;
    const char *name; /* NULL for an element */
    size_t index;
};

void json_values_free(struct json_values *values)
{
    for (size_t i = 0; i < REMARK_KINDS; i++)
        buffer_free(&values->remarks[i]);
}

static void put_path(struct buffer *out, const struct path *path)
{
    if (path->parent)
        put_path(out, path->parent);
    if (!path->name) {
        buffer_printf(out, "[%zu]", path->index);
        return;
    }
    buffer_add_text(out, path->parent ? "." : "");
    json_put_characters(out, bytes_of_text(path->name));
}

/** Returns where to put the remark's value. */
static struct buffer *remark(struct json_values *values, enum remark kind, const struct path *path)
{
    struct buffer *out = &values->remarks[kind];
    values->has_remarks = true;
    json_put_separator(out);
    buffer_add_byte(out, '"');
    put_path(out, path);
    buffer_add_text(out, "\":");
    return out;
}

void json_put_remarks(struct json_values *values, struct buffer *out, const char *prefix)
{
    static const char *const keys[] = {"unavailable", "truncated", "symbols", "bytes"};
    for (size_t i = 0; values->has_remarks && i < REMARK_KINDS; i++) {
        struct buffer *members = &values->remarks[i];
        if (!members->len)
            continue;
        json_put_separator(out);
        buffer_printf(out, "\"%s%s\":{%s}", prefix, keys[i], buffer_text(members));
        members->len = 0;
    }
    values->has_remarks = false;
}

static void put_hex_string(struct buffer *out, struct bytes bytes)
{
    buffer_add_byte(out, '"');
    number_put_bytes(out, bytes);
    buffer_add_byte(out, '"');
}

static void put_address(struct buffer *out, uint64_t address)
{
    buffer_add_byte(out, '"');
    number_put_hex(out, address);
    buffer_add_byte(out, '"');
}

static void put_integer(const struct json_values *values, struct buffer *out,
                        const struct value *value, const struct type *type)
{
    const int64_t most = MOST_EXACT;
    bool quoted = false;
    if (values->for_doubles) {
        __int128 number = value_integer(value, type);
        quoted = number > most || number < (type->kind == TYPE_UNSIGNED ? 0 : -most);
    }
    if (quoted)
        buffer_add_byte(out, '"');
    number_put_integer(out, value, type);
    if (quoted)
        buffer_add_byte(out, '"');
}

static void put_real(const struct json_values *values, struct buffer *out, __float128 number,
                     size_t size)
{
    bool quoted = !__builtin_isfinite(number) || (values->for_doubles && (double)number != number);
    buffer_add_text(out, quoted ? "\"" : "");
    /* Parsers read into a double, where the digits that identify a float would be another value. */
    number_put_real(out, number, size < sizeof(double) ? sizeof(double) : size);
    buffer_add_text(out, quoted ? "\"" : "");
}

static void put_enumerator(struct buffer *out, struct bytes name)
{
    json_put_characters(out, name);
}

static void put_named(const struct json_values *values, struct buffer *out,
                      const struct value *value, const struct type *type)
{
    buffer_add_byte(out, '"');
    if (number_put_names(out, value, type, put_enumerator)) {
        buffer_add_byte(out, '"');
    } else {
        out->len--;
        put_integer(values, out, value, type);
    }
}

static void put_value(struct json_values *values, struct buffer *out, const struct path *path,
                      struct cursor *cursor, const struct type *type);

static void put_variant(struct json_values *values, struct buffer *out, const struct path *path,
                        struct cursor *cursor, const struct type *type)
{
    struct variant variant = value_read_variant(cursor, type);
    buffer_add_byte(out, '{');
    if (variant.member) {
        json_put_text(out, variant.member->name);
        buffer_add_byte(out, ':');
        put_value(values, out, &(struct path){path, variant.member->name, 0}, &variant.value,
                  variant.member->type);
    }
    buffer_add_byte(out, '}');
    values->lost_bits = true;
}

static void put_parts(struct json_values *values, struct buffer *out, const struct path *path,
                      struct cursor *cursor, const struct type *type, size_t count)
{
    bool is_array = type->kind == TYPE_ARRAY;
    buffer_add_byte(out, is_array ? '[' : '{');
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        struct path part = {path, is_array ? NULL : type->members[i].name, i};
        json_put_separator(out);
        if (!is_array) {
            json_put_text(out, part.name);
            buffer_add_byte(out, ':');
        }
        put_value(values, out, &part, cursor, is_array ? type->element : type->members[i].type);
    }
    buffer_add_byte(out, is_array ? ']' : '}');
}

static void put_value(struct json_values *values, struct buffer *out, const struct path *path,
                      struct cursor *cursor, const struct type *type)
{
    struct value value = value_read(cursor, type);
    if (value.status != VALUE_OK) {
        buffer_add_text(out, "null");
        values->lost_bits |= type->kind != TYPE_STRING && type->kind != TYPE_BYTES;
        if (value.status != VALUE_NULL)
            json_put_text(remark(values, REMARK_UNAVAILABLE, path), value_reason(value.status));
        return;
    }
    if (value.cut)
        buffer_add_text(remark(values, REMARK_TRUNCATED, path), "true");
    switch (type->kind) {
    case TYPE_SIGNED:
    case TYPE_UNSIGNED:
        put_integer(values, out, &value, type);
        break;
    case TYPE_BOOL:
        buffer_add_text(out, value_integer(&value, type) ? "true" : "false");
        values->lost_bits |= value_integer(&value, type) >> 1 != 0;
        break;
    case TYPE_ENUM:
    case TYPE_FLAGS:
        put_named(values, out, &value, type);
        break;
    case TYPE_FLOAT:
        put_real(values, out, value_real(&value), type->size);
        values->lost_bits |= __builtin_isnan(value_real(&value));
        break;
    case TYPE_POINTER:
        put_address(out, (uint64_t)value_integer(&value, type));
        break;
    case TYPE_FUNCTION:
        put_address(out, value.address);
        if (value.data.len)
            json_put_bytes(remark(values, REMARK_SYMBOL, path), value.data);
        break;
    case TYPE_STRING:
        if (!json_put_bytes(out, value.data))
            put_hex_string(remark(values, REMARK_BYTES, path), value.data);
        break;
    case TYPE_BYTES:
        put_hex_string(out, value.data);
        break;
    case TYPE_STRUCT:
    case TYPE_ARRAY:
        if (type_has_variants(type))
            put_variant(values, out, path, cursor, type);
        else
            put_parts(values, out, path, cursor, type, value.count);
        break;
    }
}

void json_put_value(struct json_values *values, struct buffer *out, const char *key,
                    struct cursor *cursor, const struct type *type)
{
    uint64_t word;
    if (value_peek_word(cursor, type, &word) &&
        (!values->for_doubles || word <= MOST_EXACT ||
         (type->kind == TYPE_SIGNED && -word <= MOST_EXACT))) {
        number_put_word(out, word, type);
        cursor_bytes(cursor, 1 + type->size);
    } else {
        put_value(values, out, &(struct path){.name = key}, cursor, type);
    }
}

static void put_item_key(struct buffer *out, const char *prefix, const char *key)
{
    json_put_separator(out);
    if (*prefix) {
        buffer_printf(out, "\"%s", prefix);
        json_put_characters(out, bytes_of_text(key));
        buffer_add_byte(out, '"');
    } else {
        json_put_text(out, key);
    }
    buffer_add_byte(out, ':');
}

void json_put_fields(struct json_values *values, struct buffer *out, const struct event *event,
                     const char *nest, const char *prefix)
{
    struct fields fields = event_fields(event);
    struct cursor cursor = cursor_over(event->values);
    size_t result_at = 0;
    const struct type *result_type = NULL;
    bool opened = false;
    for (size_t i = 0; i < fields.len; i++) {
        const struct field *field = &fields.items[i];
        if (field->is_result) {
            result_at = event->values.len - cursor.rest.len;
            result_type = field->type;
            if (i + 1 < fields.len)
                value_skip(&cursor, field->type);
            continue;
        }
        if (nest && !opened)
            json_member_open(out, nest, '{');
        opened = nest != NULL;
        put_item_key(out, prefix, field->key);
        json_put_value(values, out, field->key, &cursor, field->type);
    }
    if (opened)
        buffer_add_byte(out, '}');
    if (result_type) {
        cursor = cursor_over(event->values);
        cursor_bytes(&cursor, result_at);
        json_put_key(out, "ret");
        json_put_value(values, out, "ret", &cursor, result_type);
    }
}

#include "formats/text/show.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/text/number.h"

void show_name(struct buffer *out, const char *name)
{
    name = put_plain_start(out, name, 0);
    if (*name)
        text_escape(out, bytes_of_text(name), 0);
}

void show_frame(struct buffer *out, const struct frame *frame)
{
    if (frame->function)
        show_name(out, frame->function);
    else
        number_put_hex(out, frame->address);
    if (frame->file || frame->module) {
        buffer_add_text(out, " (");
        show_name(out, frame->file ?: frame->module);
        if (frame->file && frame->line)
            buffer_printf(out, ":%u", frame->line);
        buffer_add_text(out, frame->inlined ? ", inlined)" : ")");
    }
}

static void show_enumerator(struct buffer *out, struct bytes name)
{
    text_escape(out, name, 0);
}

static void show_quoted(struct buffer *out, struct bytes text, char quote)
{
    buffer_add_byte(out, quote);
    text_escape(out, text, quote);
    buffer_add_byte(out, quote);
}

/** Counts, sizes and negative error codes lie near zero, and addresses do not. */
static bool is_like_an_address(__int128 number)
{
    return number > (__int128)UINT32_MAX || number < INT32_MIN;
}

/** A character of Unicode beyond ASCII, in a type such as Rust's char or char16_t. */
static bool is_wide_character(unsigned __int128 code, const struct type *type)
{
    return type->kind == TYPE_UNSIGNED && type->size > 1 && code >= 0x80 && code <= 0x10ffff &&
           (code < 0xd800 || code > 0xdfff);
}

static void show_wide_character(struct buffer *out, uint32_t code)
{
    uint8_t text[4];
    size_t len = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i; i--, code >>= 6)
        text[i] = 0x80 | (code & 0x3f);
    text[0] = (uint8_t)(0xff00 >> len | code);
    show_quoted(out, bytes_of(text, len), '\'');
}

static void show_integer(struct buffer *out, const struct value *value, const struct type *type)
{
    static const struct type bits_type = {.kind = TYPE_UNSIGNED};
    if (type->display == DISPLAY_DECIMAL) {
        number_put_integer(out, value, type);
        return;
    }
    unsigned __int128 bits = value_integer(value, &bits_type);
    if (type->display == DISPLAY_HEX ||
        (type->display == DISPLAY_AUTO && is_like_an_address(value_integer(value, type)))) {
        number_put_hex(out, bits);
    } else if (type->display == DISPLAY_ERRNO && bits && bits <= INT32_MAX &&
               strerrorname_np((int)bits)) {
        buffer_add_text(out, strerrorname_np((int)bits));
    } else if (type->display == DISPLAY_OCTAL) {
        buffer_add_text(out, bits ? "0" : "");
        number_put_base(out, bits, 8);
    } else if (type->display == DISPLAY_CHAR && is_wide_character(bits, type)) {
        show_wide_character(out, (uint32_t)bits);
    } else if (type->display == DISPLAY_CHAR && bits <= UINT8_MAX) {
        show_quoted(out, bytes_of(value->data.data, value->data.len > 0), '\'');
    } else {
        number_put_integer(out, value, type);
    }
}

static void show_address(struct buffer *out, uint64_t address)
{
    if (address)
        number_put_hex(out, address);
    else
        buffer_add_text(out, "NULL");
}

/** DWARF names the fields of Rust's tuples so. */
static bool is_tuple(const struct type *type)
{
    return type->kind == TYPE_STRUCT && type->count && strcmp(type->members[0].name, "__0") == 0;
}

/** C++'s library nests its data in layers of structs with reserved names, which say nothing. */
static bool is_library_wrapper(const struct type *type)
{
    return type->kind == TYPE_STRUCT && type->count == 1 &&
           type->members[0].type->kind == TYPE_STRUCT && type->members[0].name[0] == '_' &&
           type->members[0].name[1] >= 'A' && type->members[0].name[1] <= 'Z';
}

static void show_variant(struct buffer *out, struct cursor *cursor, const struct type *type)
{
    struct variant variant = value_read_variant(cursor, type);
    if (!variant.member)
        return;
    show_name(out, variant.member->name);
    if (variant.member->type->kind != TYPE_STRUCT || variant.member->type->count)
        show_value(out, &variant.value, variant.member->type);
}

static void show_parts(struct buffer *out, struct cursor *cursor, const struct value *value,
                       const struct type *type)
{
    bool is_array = type->kind == TYPE_ARRAY;
    const char *brackets = is_array ? "[]" : is_tuple(type) ? "()" : "{}";
    buffer_add_byte(out, brackets[0]);
    for (size_t i = 0; i < value->count && !cursor->failed; i++) {
        buffer_add_text(out, i ? ", " : "");
        if (brackets[0] == '{' && *type->members[i].name) {
            show_name(out, type->members[i].name);
            buffer_add_byte(out, '=');
        }
        show_value(out, cursor, is_array ? type->element : type->members[i].type);
    }
    if (value->cut)
        buffer_add_text(out, value->count ? ", ..." : "...");
    buffer_add_byte(out, brackets[1]);
}

static void show_known(struct buffer *out, struct cursor *cursor, const struct value *value,
                       const struct type *type)
{
    switch (type->kind) {
    case TYPE_SIGNED:
    case TYPE_UNSIGNED:
        show_integer(out, value, type);
        break;
    case TYPE_BOOL:
        buffer_add_text(out, value_integer(value, type) ? "true" : "false");
        break;
    case TYPE_ENUM:
    case TYPE_FLAGS:
        if (!number_put_names(out, value, type, show_enumerator))
            show_integer(out, value, type);
        break;
    case TYPE_FLOAT:
        number_put_real(out, value_real(value), type->size);
        break;
    case TYPE_POINTER:
        show_address(out, (uint64_t)value_integer(value, type));
        break;
    case TYPE_FUNCTION:
        if (value->data.len) {
            buffer_add_byte(out, '&');
            text_escape(out, value->data, 0);
        } else {
            show_address(out, value->address);
        }
        break;
    case TYPE_STRING:
    case TYPE_BYTES:
        buffer_add_text(out, type->kind == TYPE_BYTES ? "b" : "");
        show_quoted(out, value->data, '"');
        buffer_add_text(out, value->cut ? "..." : "");
        break;
    case TYPE_STRUCT:
    case TYPE_ARRAY:
        if (type_has_variants(type))
            show_variant(out, cursor, type);
        else if (is_library_wrapper(type))
            show_value(out, cursor, type->members[0].type);
        else
            show_parts(out, cursor, value, type);
        break;
    }
}

void show_value(struct buffer *out, struct cursor *cursor, const struct type *type)
{
    uint64_t word;
    if (value_peek_word(cursor, type, &word) &&
        (type->display == DISPLAY_DECIMAL ||
         (type->display == DISPLAY_AUTO && word <= UINT32_MAX))) {
        number_put_word(out, word, type);
        cursor_bytes(cursor, 1 + type->size);
        return;
    }
    struct value value = value_read(cursor, type);
    if (value.status == VALUE_OK)
        show_known(out, cursor, &value, type);
    else if (value.status == VALUE_NULL)
        buffer_add_text(out, "NULL");
    else
        buffer_printf(out, "<%s>", value_reason(value.status));
}

void show_arguments(struct buffer *out, const struct event *event)
{
    struct fields fields = event_fields(event);
    struct cursor cursor = cursor_over(event->values);
    size_t start = out->len;
    for (size_t i = 0; i < fields.len; i++) {
        const struct field *field = &fields.items[i];
        if (field->is_result) {
            if (i + 1 < fields.len)
                value_skip(&cursor, field->type);
            continue;
        }
        if (out->len > start)
            buffer_add_text(out, ", ");
        show_name(out, field->key);
        buffer_add_byte(out, '=');
        show_value(out, &cursor, field->type);
    }
}

void show_outcome(struct buffer *out, const struct event *exit, const char *start, const char *end)
{
    struct fields fields = event_fields(exit);
    struct cursor cursor = cursor_over(exit->values);
    size_t at = 0;
    for (; at < fields.len && !fields.items[at].is_result; at++)
        value_skip(&cursor, fields.items[at].type);
    bool has_result = at < fields.len;
    if (has_result) {
        buffer_add_text(out, " = ");
        if (*start)
            buffer_add_text(out, start);
        show_value(out, &cursor, fields.items[at].type);
        if (*end)
            buffer_add_text(out, end);
    }
    if (fields.len > has_result) {
        buffer_add_text(out, " then (");
        show_arguments(out, exit);
        buffer_add_byte(out, ')');
    }
}

void show_duration(struct buffer *out, uint64_t nanoseconds, size_t width)
{
    uint64_t thousandths = nanoseconds;
    const char *unit = " us";
    if (nanoseconds >= 1000 * SECOND) {
        bool in_hours = nanoseconds >= SECOND * 3600;
        thousandths = nanoseconds / MILLISECOND / (in_hours ? 3600 : 60);
        unit = in_hours ? "  h" : "  m";
    } else if (nanoseconds >= SECOND) {
        thousandths = nanoseconds / MILLISECOND;
        unit = "  s";
    } else if (nanoseconds >= MILLISECOND) {
        thousandths = nanoseconds / MICROSECOND;
        unit = " ms";
    }
    size_t len = number_width(thousandths / 1000) + strlen(".000 us");
    put_spaces(out, len < width ? width - len : 0);
    number_put_fixed(out, thousandths, 3);
    if (!width && unit[1] == ' ')
        buffer_add(out, unit + 1, 2);
    else
        buffer_add(out, unit, 3);
}

void show_notice(struct buffer *out, const struct event *event)
{
    if (event->kind == EVENT_LOST) {
        buffer_printf(out, "%lu event%s lost", event->count, event->count == 1 ? "" : "s");
    } else if (event->kind == EVENT_THROTTLED) {
        show_name(out, event->definition->function);
        buffer_add_text(out, " was throttled: no calls recorded in the last ");
        show_duration(out, event->dur, 0);
    } else {
        buffer_add_text(out, event->kind == EVENT_MARK ? "mark: " : "spec: ");
        text_escape(out, event->text, 0);
    }
}

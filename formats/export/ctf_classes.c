#include "formats/export/ctf_classes.h"

#include "base/text.h"
#include "formats/json/event.h"
#include "formats/text/show.h"
#include "model/value.h"

#include <ctype.h>

/* A shape is these bytes, then the definition's id, then for each field whether it is a number. */
enum {
    SHAPE_KIND,
    SHAPE_RETURNED,
    SHAPE_COROUTINE,
    SHAPE_BACKTRACE,
    SHAPE_FIELDS = SHAPE_BACKTRACE + 1 + sizeof(uint32_t),
};

void ctf_put_literal(struct buffer *out, const char *text)
{
    SCOPED(buffer) struct buffer shown = {0};
    show_name(&shown, text);
    buffer_add_byte(out, '"');
    text_escape(out, buffer_bytes(&shown), '"');
    buffer_add_byte(out, '"');
}

static bool is_a_number(const struct type *type)
{
    if (type->kind == TYPE_FLOAT)
        return type->size == 4 || type->size == 8;
    return type->size <= 8 && (type->kind <= TYPE_BOOL || type->kind == TYPE_POINTER);
}

static void declare_type(struct buffer *out, const struct type *type, bool as_number)
{
    if (!as_number)
        buffer_add_text(out, "string");
    else if (type->kind == TYPE_FLOAT)
        buffer_printf(out, "floating_point { exp_dig = %d; mant_dig = %d; align = 8; }",
                      type->size == 4 ? 8 : 11, type->size == 4 ? 24 : 53);
    else
        buffer_printf(out, "integer { size = %u; align = 8; signed = %d; base = %d; }",
                      8 * type->size, type->kind == TYPE_SIGNED,
                      type->kind == TYPE_POINTER || type->display == DISPLAY_HEX ? 16
                      : type->display == DISPLAY_OCTAL                           ? 8
                                                                                 : 10);
}

/** Readers drop the leading underscore, which keeps a name from being a keyword. */
static void declare_name(struct buffer *out, const char *key, struct map *taken)
{
    buffer_add_text(out, " _");
    size_t start = out->len;
    for (; *key; key++)
        if (isascii(*key) && isalnum(*key))
            buffer_add_byte(out, *key);
        else if (out->len > start && vec_last(out) != '_')
            buffer_add_byte(out, '_');
    while (out->len == start || map_get(taken, map_hash(out->items + start, out->len - start)))
        buffer_printf(out, "%s%zu", out->len == start ? "item" : "_", taken->len);
    map_put(taken, map_hash(out->items + start, out->len - start), out);
    buffer_add_text(out, ";\n");
}

static void declare_call(struct buffer *out, const struct event *event, const uint8_t *shape)
{
    static const char *const own[] = {"depth", "dur", "how", "coroutine", "backtrace", "ret"};
    SCOPED(map) struct map taken = {0};
    for (size_t i = 0; i < COUNT(own); i++)
        map_put(&taken, map_hash(own[i], strlen(own[i])), out);
    buffer_add_text(out, "    u32 _depth;\n");
    if (event->kind == EVENT_EXIT)
        buffer_add_text(out, "    u64 _dur;\n    string _how;\n");
    struct fields fields = event_fields(event);
    bool has_result = false;
    for (size_t i = 0; i < fields.len; i++) {
        buffer_add_text(out, "    ");
        declare_type(out, fields.items[i].type, shape[SHAPE_FIELDS + i]);
        if (fields.items[i].is_result && !has_result)
            buffer_add_text(out, " _ret;\n");
        else
            declare_name(out, fields.items[i].key, &taken);
        has_result |= fields.items[i].is_result;
    }
}

static void declare_class(struct buffer *out, uint32_t id, const struct event *event,
                          const uint8_t *shape)
{
    bool is_named = event_names_function(event->kind);
    AUTO_FREE char *name = xasprintf("%s%s%s", json_event_kinds[event->kind], is_named ? ":" : "",
                                     is_named ? event->definition->function : "");
    buffer_printf(out, "event { id = %u; stream_id = 0; name = ", id);
    ctf_put_literal(out, name);
    buffer_add_text(out, "; fields := struct {\n");
    if (event->kind <= EVENT_INLINE)
        declare_call(out, event, shape);
    else if (event->kind == EVENT_MARK || event->kind == EVENT_SPEC)
        buffer_add_text(out, "    string _text;\n");
    else
        buffer_add_text(out, event->kind == EVENT_LOST ? "    u64 _count;\n"
                                                       : "    u64 _count;\n    u64 _dur;\n");
    if (shape[SHAPE_COROUTINE])
        buffer_add_text(out, "    u64 _coroutine;\n");
    if (shape[SHAPE_BACKTRACE])
        buffer_add_text(out, "    string _backtrace;\n");
    buffer_add_text(out, "}; };\n");
}

/** Returns whether it is there as a number. */
static bool put_value(struct buffer *out, struct cursor *cursor, const struct type *type)
{
    struct cursor after = *cursor;
    struct value value = value_read(&after, type);
    bool is_whole = value.status == VALUE_OK && !value.cut && !after.failed;
    if (is_whole && is_a_number(type)) {
        buffer_add(out, value.data.data, value.data.len);
        *cursor = after;
        return true;
    }
    if (is_whole && type->kind == TYPE_STRING) {
        text_escape(out, value.data, 0);
        *cursor = after;
    } else {
        show_value(out, cursor, type);
    }
    buffer_add_byte(out, 0);
    return false;
}

static void put_call(struct buffer *out, const struct event *event, struct buffer *shape)
{
    buffer_add(out, &event->depth, sizeof event->depth);
    if (event->kind == EVENT_EXIT) {
        buffer_add(out, &event->dur, sizeof event->dur);
        buffer_add(out, json_exit_hows[event->how], strlen(json_exit_hows[event->how]) + 1);
    }
    struct fields fields = event_fields(event);
    struct cursor cursor = cursor_over(event->values);
    for (size_t i = 0; i < fields.len; i++)
        buffer_add_byte(shape, put_value(out, &cursor, fields.items[i].type));
}

uint32_t ctf_put_payload(struct ctf_classes *classes, struct buffer *out, const struct event *event)
{
    struct buffer *shape = &classes->shape;
    bool is_coroutine = event->track >= TRACK_FIRST_COROUTINE;
    shape->len = 0;
    buffer_add(
        shape,
        (uint8_t[]){event->kind, event->how == EXIT_RETURN, is_coroutine, event->frame_count > 0},
        SHAPE_BACKTRACE + 1);
    buffer_add(shape, &(uint32_t){event_names_function(event->kind) ? event->definition->id : 0},
               sizeof(uint32_t));
    if (event->kind <= EVENT_INLINE) {
        put_call(out, event, shape);
    } else if (event->kind == EVENT_MARK || event->kind == EVENT_SPEC) {
        text_escape(out, event->text, 0);
        buffer_add_byte(out, 0);
    } else {
        buffer_add(out, (uint64_t[]){event->count, event->dur}, event->kind == EVENT_LOST ? 8 : 16);
    }
    if (is_coroutine)
        buffer_add(out, &(uint64_t){track_coroutine(event->track)}, sizeof(uint64_t));
    for (size_t i = 0; i < event->frame_count; i++) {
        show_frame(out, &event->frames[i]);
        buffer_add(out, i + 1 < event->frame_count ? " < " : "",
                   i + 1 < event->frame_count ? 3 : 1);
    }

    uint64_t hash = map_hash(shape->items, shape->len);
    uintptr_t number = (uintptr_t)map_get(&classes->ids, hash);
    if (!number) {
        number = classes->ids.len + 1;
        map_put(&classes->ids, hash, (void *)number);
        declare_class(&classes->metadata, (uint32_t)number - 1, event, shape->items);
    }
    return (uint32_t)number - 1;
}

void ctf_classes_free(struct ctf_classes *classes)
{
    buffer_free(&classes->metadata);
    buffer_free(&classes->shape);
    map_free(&classes->ids);
}

#include "formats/store/lines.h"

#include "formats/json/event.h"
#include "formats/json/get.h"
#include "formats/json/put.h"
#include "formats/store/layout.h"

void line_put_definition(struct buffer *out, uint32_t id, struct bytes json)
{
    buffer_printf(out, "{\"ev\":\"def\",\"def\":%u,\"is\":", id);
    buffer_add(out, json.data, json.len);
    buffer_add_text(out, "}\n");
}

static bool type_needs_raw(const struct type *type)
{
    if (type->kind == TYPE_ARRAY)
        return type_needs_raw(type->element);
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->count; i++) {
        if (type_needs_raw(type->members[i].type))
            return true;
        for (size_t j = 0; j < i; j++)
            if (!strcmp(type->members[i].name, type->members[j].name))
                return true;
    }
    return type->kind == TYPE_FLAGS || type->size > 8 ||
           (type->kind == TYPE_FLOAT && type->size == 2);
}

static bool fields_need_raw(struct fields fields)
{
    for (size_t i = 0; i < fields.len; i++) {
        if (type_needs_raw(fields.items[i].type))
            return true;
        for (size_t j = 0; j < i; j++)
            if (!strcmp(fields.items[i].key, fields.items[j].key))
                return true;
    }
    return false;
}

bool line_needs_raw(const struct definition *definition)
{
    return fields_need_raw(definition->entry) || fields_need_raw(definition->exit);
}

void line_put_event(struct json_values *values, struct buffer *out, const struct event *event,
                    bool raw)
{
    bool is_exact = json_open_event(values, out, event);
    if (event_names_function(event->kind))
        json_member_number(out, "def", event->definition->id);
    struct bytes bytes = event->kind <= EVENT_INLINE ? event->values : event->text;
    if (bytes.len && (raw || !is_exact)) {
        json_member_open(out, "raw", '"');
        number_put_bytes(out, bytes);
        buffer_add_byte(out, '"');
    }
    buffer_add_text(out, "}\n");
}

static bool take_address(struct json_object *json, uint64_t *address)
{
    const char *text = (const char *)json_bytes(json).data;
    char *end = NULL;
    *address = strtoull(text, &end, 16);
    return !strncmp(text, "0x", 2) && !*end;
}

static bool take_integer(struct json_object *json, const struct type *type, uint64_t *number)
{
    if (type->kind == TYPE_BOOL) {
        *number = json_object_get_boolean(json);
        return json_object_is_type(json, json_type_boolean);
    }
    if (type->kind == TYPE_POINTER)
        return take_address(json, number);
    for (size_t i = 0; i < type->count && json_object_is_type(json, json_type_string); i++) {
        if (!strcmp(type->enumerators[i].name, json_object_get_string(json))) {
            *number = type->enumerators[i].value;
            return true;
        }
    }
    if (!json_object_is_type(json, json_type_int))
        return false;
    bool is_negative = json_object_get_int64(json) < 0;
    bool is_signed = type->kind == TYPE_SIGNED || type->is_signed;
    *number = is_negative ? (uint64_t)json_object_get_int64(json) : json_object_get_uint64(json);
    unsigned __int128 magnitude = is_negative ? ~*number : *number;
    return type->size <= 8 && (is_signed || !is_negative) &&
           !(magnitude >> (8 * type->size - is_signed));
}

static bool take_real(struct buffer *out, struct json_object *json, size_t size)
{
    const char *text = json_object_get_string(json);
    char *end = NULL;
    double real = strtod(text, &end);
    float single = (float)real;
    if (end == text || *end || (size != sizeof real && size != sizeof single))
        return false;
    value_put_number(out, size == sizeof real ? (void *)&real : (void *)&single, size);
    return true;
}

static bool take_value(struct buffer *out, struct json_object *json, const struct type *type);

static bool take_member(struct buffer *out, struct json_object *object, const char *key,
                        const struct type *type)
{
    struct json_object *member = NULL;
    return json_object_object_get_ex(object, key, &member) && take_value(out, member, type);
}

static bool take_value(struct buffer *out, struct json_object *json, const struct type *type)
{
    uint64_t number = 0;
    bool sound = true;
    if (!json) {
        value_put_status(out, VALUE_NULL);
        return type->kind == TYPE_STRING || type->kind == TYPE_BYTES;
    }
    switch (type->kind) {
    case TYPE_FLOAT:
        return take_real(out, json, type->size);
    case TYPE_FUNCTION:
        sound = take_address(json, &number);
        value_put_function(out, number, bytes_of_text(""));
        return sound;
    case TYPE_STRING:
        value_put_string(out, json_bytes(json), false);
        return json_object_is_type(json, json_type_string);
    case TYPE_BYTES:
        value_put_count(out, json_bytes(json).len / 2, false);
        return json_object_is_type(json, json_type_string) && json_unhex(json_bytes(json), out);
    case TYPE_STRUCT:
        value_put_status(out, VALUE_OK);
        for (size_t i = 0; i < type->count && sound; i++)
            sound = take_member(out, json, type->members[i].name, type->members[i].type);
        return sound;
    case TYPE_ARRAY:
        if (!json_object_is_type(json, json_type_array))
            return false;
        value_put_count(out, json_count(json), false);
        for (size_t i = 0; i < json_count(json) && sound; i++)
            sound = take_value(out, json_object_array_get_idx(json, i), type->element);
        return sound;
    default:
        if (type->size > sizeof number || !take_integer(json, type, &number))
            return false;
        value_put_number(out, &number, type->size);
        return true;
    }
}

static bool take_values(struct line_parser *parser, struct json_object *object)
{
    struct fields fields = event_fields(&parser->event);
    struct json_object *arguments = json_get(object, "args", json_type_object);
    for (size_t i = 0; i < fields.len; i++) {
        const struct field *field = &fields.items[i];
        if (!take_member(&parser->values, field->is_result ? object : arguments,
                         field->is_result ? "ret" : field->key, field->type))
            return false;
    }
    return true;
}

static bool values_fit(const struct event *event)
{
    struct fields fields = event_fields(event);
    struct cursor cursor = cursor_over(event->values);
    for (size_t i = 0; i < fields.len; i++)
        value_skip(&cursor, fields.items[i].type);
    return !cursor.failed && !cursor.rest.len;
}

static void take_frames(struct line_parser *parser, struct json_object *list)
{
    parser->frames.len = 0;
    for (size_t i = 0; i < json_count(list) && i < MAX_FRAMES; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        struct frame frame = {
            json_get_text(item, "fn"),      json_get_text(item, "module"),
            json_get_text(item, "file"),    (uint32_t)json_get_number(item, "line"),
            json_get_bool(item, "inlined"), 0};
        take_address(json_get(item, "address", json_type_string), &frame.address);
        vec_push(&parser->frames, frame);
    }
    parser->event.frames = parser->frames.items;
    parser->event.frame_count = parser->frames.len;
}

/** An absent or mistyped member would read as 0, which would be a wrong value. */
static bool has_members(struct json_object *object, enum event_kind kind)
{
    const struct {
        const char *key;
        enum json_type type;
        bool is_needed;
    } members[] = {
        {"ts", json_type_int, true},
        {"pid", json_type_int, true},
        {"tid", json_type_int, true},
        {"def", json_type_int, event_names_function(kind)},
        {"how", json_type_string, kind == EVENT_EXIT},
        {"dur", json_type_int, kind == EVENT_EXIT || kind == EVENT_THROTTLED},
        {"count", json_type_int, kind == EVENT_LOST || kind == EVENT_THROTTLED},
        {"text", json_type_string, kind == EVENT_MARK || kind == EVENT_SPEC},
    };
    for (size_t i = 0; i < COUNT(members); i++)
        if (members[i].is_needed && !json_get(object, members[i].key, members[i].type))
            return false;
    return true;
}

static bool take_event(struct line_parser *parser, struct json_object *object, enum event_kind kind)
{
    struct event *event = &parser->event;
    int how = json_get_choice(object, "how", json_exit_hows, COUNT(json_exit_hows));
    *event = (struct event){
        .kind = kind,
        .how = kind != EVENT_EXIT ? EXIT_RETURN
               : how < 0          ? EXIT_UNWIND
                                  : (enum exit_how)how,
        .pid = (int32_t)json_get_number(object, "pid"),
        .tid = (int32_t)json_get_number(object, "tid"),
        .ts = json_get_number(object, "ts"),
        .dur = json_get_number(object, "dur"),
        .depth = (uint32_t)json_get_number(object, "depth"),
        .text = json_bytes(json_get(object, "text", json_type_string)),
        .count = json_get_number(object, "count"),
    };
    event->track = json_get_number(object, "track") ?: (uint32_t)event->tid;
    if (event_names_function(kind)) {
        event->definition = map_get(&parser->definitions, json_get_number(object, "def"));
        if (!event->definition)
            return false;
    }
    take_frames(parser, json_get(object, "backtrace", json_type_array));
    parser->values.len = 0;
    struct json_object *raw = json_get(object, "raw", json_type_string);
    if (raw ? !json_unhex(json_bytes(raw), &parser->values)
            : kind <= EVENT_INLINE && !take_values(parser, object))
        return false;
    if (kind <= EVENT_INLINE)
        event->values = buffer_bytes(&parser->values);
    else if (raw)
        event->text = buffer_bytes(&parser->values);
    return kind > EVENT_INLINE || values_fit(event);
}

enum line_kind line_parse(struct line_parser *parser, struct catalog *catalog,
                          struct json_object *object)
{
    int kind = json_get_choice(object, "ev", json_event_kinds, EVENT_KINDS);
    if (kind >= 0)
        return has_members(object, kind) && take_event(parser, object, kind) ? LINE_EVENT
                                                                             : LINE_MALFORMED;
    const char *name = json_get_text(object, "ev");
    if (!name)
        return LINE_MALFORMED;
    if (strcmp(name, "def") != 0)
        return LINE_OTHER;
    const char *json =
        json_object_to_json_string_ext(json_get(object, "is", json_type_object),
                                       JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
    const struct definition *definition = catalog_intern(catalog, bytes_of_text(json ?: ""));
    if (!definition)
        return LINE_MALFORMED;
    map_put(&parser->definitions, json_get_number(object, "def"), (void *)definition);
    return LINE_DEFINITION;
}

void line_parser_free(struct line_parser *parser)
{
    map_free(&parser->definitions);
    buffer_free(&parser->values);
    vec_free(&parser->frames);
}

#include "formats/store/catalog.h"

#include "formats/json/get.h"
#include "formats/json/put.h"
#include "formats/store/layout.h"

static const char *const kind_names[] = {
    [TYPE_SIGNED] = "signed",   [TYPE_UNSIGNED] = "unsigned", [TYPE_BOOL] = "bool",
    [TYPE_ENUM] = "enum",       [TYPE_FLAGS] = "flags",       [TYPE_FLOAT] = "float",
    [TYPE_POINTER] = "pointer", [TYPE_FUNCTION] = "function", [TYPE_STRING] = "string",
    [TYPE_BYTES] = "bytes",     [TYPE_STRUCT] = "struct",     [TYPE_ARRAY] = "array",
};

static const char *const display_names[] = {
    [DISPLAY_DECIMAL] = "decimal", [DISPLAY_HEX] = "hex",   [DISPLAY_OCTAL] = "octal",
    [DISPLAY_CHAR] = "char",       [DISPLAY_AUTO] = "auto", [DISPLAY_ERRNO] = "errno",
};

static void put_enumerators(struct buffer *out, const struct type *type)
{
    json_member_open(out, "names", '[');
    for (size_t i = 0; i < type->count; i++) {
        json_element_open(out);
        json_member_text(out, "name", type->enumerators[i].name);
        json_member_number(out, "value", type->enumerators[i].value);
        if (type->kind == TYPE_FLAGS)
            json_member_number(out, "mask", type->enumerators[i].mask);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

/** Adds the type's members to an open object. */
static void put_type(struct buffer *out, const struct type *type)
{
    json_member_text(out, "kind", kind_names[type->kind]);
    if (type->size)
        json_member_number(out, "size", type->size);
    if (type->display != DISPLAY_DECIMAL)
        json_member_text(out, "display", display_names[type->display]);
    if (type->is_signed)
        json_member_bool(out, "signed", true);
    if (type->kind == TYPE_ENUM || type->kind == TYPE_FLAGS) {
        put_enumerators(out, type);
    } else if (type->kind == TYPE_ARRAY) {
        json_member_open(out, "element", '{');
        put_type(out, type->element);
        buffer_add_byte(out, '}');
    } else if (type->kind == TYPE_STRUCT) {
        json_member_open(out, "members", '[');
        for (size_t i = 0; i < type->count; i++) {
            json_element_open(out);
            json_member_text(out, "name", type->members[i].name);
            put_type(out, type->members[i].type);
            buffer_add_byte(out, '}');
        }
        buffer_add_byte(out, ']');
    }
}

static void put_fields(struct buffer *out, const char *key, struct fields fields, bool typed)
{
    static const struct type stand_in = {.kind = TYPE_BYTES};
    if (!fields.len)
        return;
    json_member_open(out, key, '[');
    for (size_t i = 0; i < fields.len; i++) {
        json_element_open(out);
        json_member_text(out, "name", fields.items[i].key);
        if (fields.items[i].is_result)
            json_member_bool(out, "result", true);
        put_type(out, typed ? fields.items[i].type : &stand_in);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void put_definition(struct buffer *out, const struct definition *definition, bool typed)
{
    buffer_add_byte(out, '{');
    json_member_text(out, "fn", definition->function);
    json_member_text(out, "module", definition->module);
    json_member_text(out, "engine", definition->engine);
    if (definition->file) {
        json_member_text(out, "file", definition->file);
        json_member_number(out, "line", definition->line);
    }
    if (definition->size)
        json_member_number(out, "size", definition->size);
    put_fields(out, "entry", definition->entry, typed);
    put_fields(out, "exit", definition->exit, typed);
    buffer_add_byte(out, '}');
}

bool definition_put_json(struct buffer *out, const struct definition *definition)
{
    size_t start = out->len;
    put_definition(out, definition, true);
    if (out->len - start <= MAX_RECORD_BYTES)
        return true;
    out->len = start;
    put_definition(out, definition, false);
    return false;
}

struct entry {
    struct definition definition;
    struct bytes json;
    bool is_sound;      /* a bad text is kept too, so that it is parsed only once */
    struct entry *next; /* with the same hash */
};

static const char *keep_text(struct catalog *catalog, struct json_object *object, const char *key)
{
    return arena_strdup(&catalog->arena, json_get_text(object, key) ?: "");
}

static bool size_fits(const struct type *type, uint64_t size)
{
    if (type->kind == TYPE_FLOAT)
        return size == 2 || size == 4 || size == 8 || size == 10 || size == 16;
    return size <= 16 && (size || type->kind > TYPE_POINTER);
}

static void parse_enumerators(struct catalog *catalog, struct json_object *list, struct type *type)
{
    type->count = json_count(list);
    struct enumerator *enumerators = ARENA_NEW(&catalog->arena, struct enumerator, type->count);
    for (size_t i = 0; i < type->count; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        enumerators[i] = (struct enumerator){.name = keep_text(catalog, item, "name"),
                                             .value = json_get_number(item, "value"),
                                             .mask = json_get_number(item, "mask")};
    }
    type->enumerators = enumerators;
}

static const struct type *parse_type(struct catalog *catalog, struct json_object *object,
                                     unsigned depth)
{
    int kind = json_get_choice(object, "kind", kind_names, COUNT(kind_names));
    int display = json_get_choice(object, "display", display_names, COUNT(display_names));
    uint64_t size = json_get_number(object, "size");
    if (kind < 0 || depth > TYPE_MAX_DEPTH + 1)
        return NULL;
    struct type *type = ARENA_NEW(&catalog->arena, struct type, 1);
    *type = (struct type){.kind = kind,
                          .display = display < 0 ? DISPLAY_DECIMAL : (enum type_display)display,
                          .size = (uint32_t)size,
                          .is_signed = json_get_bool(object, "signed")};
    if (!size_fits(type, size))
        return NULL;
    if (kind == TYPE_ENUM || kind == TYPE_FLAGS)
        parse_enumerators(catalog, json_get(object, "names", json_type_array), type);
    if (kind == TYPE_ARRAY) {
        type->element =
            parse_type(catalog, json_get(object, "element", json_type_object), depth + 1);
        return type->element ? type : NULL;
    }
    if (kind != TYPE_STRUCT)
        return type;
    struct json_object *list = json_get(object, "members", json_type_array);
    type->count = json_count(list);
    struct type_member *members = ARENA_NEW(&catalog->arena, struct type_member, type->count);
    for (size_t i = 0; i < type->count; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        members[i].name = keep_text(catalog, item, "name");
        members[i].type = parse_type(catalog, item, depth + 1);
        if (!members[i].type)
            return NULL;
    }
    type->members = members;
    return type;
}

static bool parse_fields(struct catalog *catalog, struct json_object *list, struct fields *out)
{
    size_t count = json_count(list);
    struct field *fields = ARENA_NEW(&catalog->arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        struct json_object *item = json_object_array_get_idx(list, i);
        fields[i] = (struct field){.key = keep_text(catalog, item, "name"),
                                   .type = parse_type(catalog, item, 0),
                                   .is_result = json_get_bool(item, "result")};
        if (!fields[i].type)
            return false;
    }
    *out = (struct fields){fields, count};
    return true;
}

static bool parse_definition(struct catalog *catalog, struct bytes json, struct definition *out)
{
    AUTO(json_object) struct json_object *object = json_parse_object(json);
    if (!json_get_text(object, "fn"))
        return false;
    *out = (struct definition){
        .function = keep_text(catalog, object, "fn"),
        .module = keep_text(catalog, object, "module"),
        .engine = keep_text(catalog, object, "engine"),
        .file = json_get_text(object, "file") ? keep_text(catalog, object, "file") : NULL,
        .line = (uint32_t)json_get_number(object, "line"),
        .size = json_get_number(object, "size"),
    };
    return parse_fields(catalog, json_get(object, "entry", json_type_array), &out->entry) &&
           parse_fields(catalog, json_get(object, "exit", json_type_array), &out->exit);
}

static struct entry *entry_for(const struct catalog *catalog, struct bytes json)
{
    struct entry *entry = map_get(&catalog->by_hash, map_hash(json.data, json.len));
    while (entry &&
           (entry->json.len != json.len || memcmp(entry->json.data, json.data, json.len) != 0))
        entry = entry->next;
    return entry;
}

const struct definition *catalog_find(const struct catalog *catalog, struct bytes json)
{
    const struct entry *entry = entry_for(catalog, json);
    return entry && entry->is_sound ? &entry->definition : NULL;
}

const struct definition *catalog_intern(struct catalog *catalog, struct bytes json)
{
    struct entry *entry = entry_for(catalog, json);
    if (!entry && json.len && json.len <= MAX_RECORD_BYTES &&
        catalog->by_hash.len < MAX_DEFINITIONS) {
        uint64_t hash = map_hash(json.data, json.len);
        entry = ARENA_NEW(&catalog->arena, struct entry, 1);
        entry->json = bytes_of(arena_copy(&catalog->arena, json.data, json.len), json.len);
        entry->next = map_get(&catalog->by_hash, hash);
        map_put(&catalog->by_hash, hash, entry);
        entry->is_sound = parse_definition(catalog, json, &entry->definition);
        entry->definition.id = (uint32_t)catalog->definitions.len;
        if (entry->is_sound)
            vec_push(&catalog->definitions, &entry->definition);
    }
    return entry && entry->is_sound ? &entry->definition : NULL;
}

void catalog_free(struct catalog *catalog)
{
    arena_free(&catalog->arena);
    vec_free(&catalog->definitions);
    map_free(&catalog->by_hash);
}

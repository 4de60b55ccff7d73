#include "formats/json/get.h"

#include "model/type.h"

#include <ctype.h>
#include <limits.h>

/* A struct type nests three deep in JSON: the type, its members, one member. */
enum {
    MAX_NESTING = 3 * TYPE_MAX_DEPTH + 16
};

struct json_object *json_parse_object(struct bytes text)
{
    if (bytes_start_with(text, bytes_of_text("\xef\xbb\xbf")))
        text = bytes_of(text.data + 3, text.len - 3);
    struct json_tokener *tokener =
        text.len && text.len < INT_MAX ? json_tokener_new_ex(MAX_NESTING) : NULL;
    if (!tokener)
        return NULL;
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    AUTO(json_object)
    struct json_object *object =
        json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.len);
    bool is_whole = json_tokener_get_parse_end(tokener) == text.len;
    json_tokener_free(tokener);
    return is_whole && json_object_is_type(object, json_type_object) ? TAKE(object) : NULL;
}

struct json_object *json_get(struct json_object *object, const char *key, enum json_type type)
{
    struct json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *json_get_text(struct json_object *object, const char *key)
{
    return json_object_get_string(json_get(object, key, json_type_string));
}

uint64_t json_get_number(struct json_object *object, const char *key)
{
    return json_object_get_uint64(json_get(object, key, json_type_int));
}

bool json_get_bool(struct json_object *object, const char *key)
{
    return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

struct bytes json_bytes(struct json_object *string)
{
    if (!json_object_is_type(string, json_type_string))
        return bytes_of_text("");
    return bytes_of(json_object_get_string(string), json_object_get_string_len(string));
}

bool json_unhex(struct bytes digits, struct buffer *out)
{
    for (size_t at = 0; at + 1 < digits.len; at += 2) {
        if (!isxdigit(digits.data[at]) || !isxdigit(digits.data[at + 1]))
            return false;
        char pair[] = {(char)digits.data[at], (char)digits.data[at + 1], '\0'};
        buffer_add_byte(out, (uint8_t)strtoul(pair, NULL, 16));
    }
    return digits.len % 2 == 0;
}

size_t json_count(struct json_object *array)
{
    return array ? json_object_array_length(array) : 0;
}

int json_get_choice(struct json_object *object, const char *key, const char *const *names,
                    size_t count)
{
    const char *name = json_get_text(object, key);
    for (size_t i = 0; name && i < count; i++)
        if (!strcmp(name, names[i]))
            return (int)i;
    return -1;
}

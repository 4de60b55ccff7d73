/* Reads JSON through json-c. A member that is absent or of another type gives zero or NULL. */
#pragma once

#include "base/bytes.h"

#include <json.h>

static inline void json_object_free(struct json_object *object)
{
    json_object_put(object);
}
DEFINE_AUTO(json_object)

/** NULL unless the text is one object, with no more than space around it and a BOM before. */
struct json_object *json_parse_object(struct bytes text);

struct json_object *json_get(struct json_object *object, const char *key, enum json_type type);
const char *json_get_text(struct json_object *object, const char *key);
uint64_t json_get_number(struct json_object *object, const char *key);
bool json_get_bool(struct json_object *object, const char *key);

/** The bytes of a string, which may hold NULs; empty for anything else. */
struct bytes json_bytes(struct json_object *string);

/** Appends the bytes that pairs of hexadecimal digits spell. Returns false for any other text. */
bool json_unhex(struct bytes digits, struct buffer *out);

/** The length of an array; 0 for NULL. */
size_t json_count(struct json_object *array);

/** The index among `names` of the string under `key`, or -1. */
int json_get_choice(struct json_object *object, const char *key, const char *const *names,
                    size_t count);

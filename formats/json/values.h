/* Recorded values as JSON, with remarks on what a JSON value cannot say by itself. */
#pragma once

#include "model/event.h"

/** Each is an object whose keys are paths, such as "req.path" or "argv[2]". */
enum remark {
    REMARK_UNAVAILABLE, /* why the value is null */
    REMARK_TRUNCATED,   /* true: a string or array went on */
    REMARK_SYMBOL,      /* the function that a pointer leads to */
    REMARK_BYTES,       /* in hexadecimal, a string that is not UTF-8 */
    REMARK_KINDS,
};

/** Zeroed is ready. */
struct json_values {
    bool for_doubles; /* integers that a double would round are written as strings */
    bool has_remarks;
    bool lost_bits; /* as of a NaN, or a boolean that is not 0 or 1; the caller clears it */
    struct buffer remarks[REMARK_KINDS];
};

void json_values_free(struct json_values *values);

/** Appends the value at the cursor and moves past it. Its remarks are kept under `key`. */
void json_put_value(struct json_values *values, struct buffer *out, const char *key,
                    struct cursor *cursor, const struct type *type);

/**
 * Appends an event's items to an open object. The return value is "ret". The others are in the
 * member `nest`, or beside it if that is NULL, with `prefix` before their keys.
 */
void json_put_fields(struct json_values *values, struct buffer *out, const struct event *event,
                     const char *nest, const char *prefix);

/** Appends the remarks made since the last call to an open object. */
void json_put_remarks(struct json_values *values, struct buffer *out, const char *prefix);

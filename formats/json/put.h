/*
 * Writes JSON into a buffer. json-c would pass invalid UTF-8 and NaN through, and is a hundred
 * times too slow for events.
 */
#pragma once

#include "formats/text/number.h"

/** The inside of a string. Each invalid byte becomes U+FFFD; returns false if there was one. */
bool json_put_characters(struct buffer *out, struct bytes text);

/** The same, in quotes. */
bool json_put_bytes(struct buffer *out, struct bytes text);

/** A string, or null for NULL. */
void json_put_text(struct buffer *out, const char *text);

/** Appends a comma, unless an object or an array has just been opened. */
static inline void json_put_separator(struct buffer *out)
{
    if (out->len && vec_last(out) != '{' && vec_last(out) != '[')
        buffer_add_byte(out, ',');
}

/* Members of an open object. The key must need no escaping. */

static inline __attribute__((always_inline)) void json_put_key(struct buffer *out, const char *key)
{
    json_put_separator(out);
    size_t len = strlen(key);
    uint8_t *into = buffer_extend(out, len + 3);
    into[0] = into[len + 1] = '"';
    into[len + 2] = ':';
    memcpy(into + 1, key, len); /* NOLINT(bugprone-not-null-terminated-result) */
}

static inline __attribute__((always_inline)) void
json_member_number(struct buffer *out, const char *key, uint64_t number)
{
    json_put_key(out, key);
    number_put(out, number);
}

static inline __attribute__((always_inline)) void
json_member_text(struct buffer *out, const char *key, const char *text)
{
    json_put_key(out, key);
    json_put_text(out, text);
}

static inline void json_member_bool(struct buffer *out, const char *key, bool truth)
{
    json_put_key(out, key);
    buffer_add_text(out, truth ? "true" : "false");
}

/** Starts a member that is an object or an array, as `bracket` says. */
static inline __attribute__((always_inline)) void json_member_open(struct buffer *out,
                                                                   const char *key, char bracket)
{
    json_put_key(out, key);
    buffer_add_byte(out, bracket);
}

/** Starts an object inside an array. */
static inline void json_element_open(struct buffer *out)
{
    json_put_separator(out);
    buffer_add_byte(out, '{');
}

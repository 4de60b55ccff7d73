/* Runs of bytes: a borrowed view, a growing buffer, and a cursor that cannot read past its end. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct bytes {
    const uint8_t *data;
    size_t len;
};

static inline struct bytes bytes_of(const void *data, size_t len)
{
    return (struct bytes){data, len};
}

/** What is left after the first `offset` bytes, of which there must be that many. */
static inline struct bytes bytes_from(struct bytes code, size_t offset)
{
    return bytes_of(code.data + offset, code.len - offset);
}

static inline struct bytes bytes_of_text(const char *text)
{
    return bytes_of(text, strlen(text));
}

/** `prefix` must not be empty. */
static inline bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
    return bytes.len >= prefix.len && memcmp(bytes.data, prefix.data, prefix.len) == 0;
}

/** Zeroed is empty. It has the shape of a VEC(uint8_t), so the vec_ macros work on it. */
struct buffer {
    uint8_t *items;
    size_t len, cap;
};

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return bytes_of(buffer->items, buffer->len);
}

/** Lengthens the buffer by `len` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t len)
{
    vec_reserve(buffer, len + 1);
    buffer->len += len;
    return buffer->items + buffer->len - len;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t len)
{
    if (len)
        memcpy(buffer_extend(buffer, len), data, len);
}

static inline void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
    vec_push(buffer, byte);
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

/** Unsigned LEB128. */
static inline void buffer_add_varint(struct buffer *buffer, uint64_t number)
{
    vec_reserve(buffer, 10);
    for (; number >= 0x80; number >>= 7)
        buffer->items[buffer->len++] = (uint8_t)(number | 0x80);
    buffer->items[buffer->len++] = (uint8_t)number;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);

/** The contents as a C string, valid until the buffer changes. */
const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/**
 * A read past the end gives zeros and sets `failed` for good, so one check can follow many reads.
 */
struct cursor {
    struct bytes rest;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){bytes, false};
}

static inline struct bytes cursor_bytes(struct cursor *cursor, size_t len)
{
    if (len > cursor->rest.len) {
        cursor->failed = true;
        len = cursor->rest.len = 0;
    }
    struct bytes taken = {cursor->rest.data, len};
    if (len)
        cursor->rest = (struct bytes){taken.data + len, cursor->rest.len - len};
    return taken;
}

/** A little-endian unsigned number of at most eight bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    struct bytes taken = cursor_bytes(cursor, size);
    uint64_t number = 0;
    if (taken.len == size && size)
        memcpy(&number, taken.data, size);
    return number;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_fixed(cursor, 1);
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->failed = true;
    return 0;
}

/*
 * Recorded values are bytes that their type decodes. Each value, nested ones too, is a status byte
 * and, only if that is VALUE_OK:
 *
 *     numbers, pointers   type->size bytes, little-endian
 *     string, bytes       varint (length << 1 | cut), then the bytes
 *     function            8 bytes of address, varint length, then the name
 *     struct              each member's value
 *     array               varint (count << 1 | cut), then each element's value
 */
#pragma once

#include "base/bytes.h"
#include "model/type.h"

/* Stored in traces: append only. Every status after VALUE_NULL is a reason for having no value. */
enum value_status {
    VALUE_OK,
    VALUE_NULL, /* a null string, or a variant not in use: known, and so not "unavailable" */
    VALUE_UNREADABLE,
    VALUE_NULL_POINTER,
    VALUE_OPTIMISED_OUT,
    VALUE_NO_RETURN,
    VALUE_TOO_LARGE,
    VALUE_UNKNOWN_PLACE,
    VALUE_UNKNOWN_TYPE,
    VALUE_UNUSED_RESULT,
    VALUE_GO_CONVENTION,
    VALUE_NOT_LOADED,
    VALUE_NOT_APPLICABLE,
};

/** Why the value is unavailable, in words; NULL for VALUE_OK and VALUE_NULL. */
const char *value_reason(enum value_status status);

/** One decoded level of a value. It borrows from the bytes that it was read from. */
struct value {
    enum value_status status;
    struct bytes data; /* a number's bytes, a string, or a function's name */
    uint64_t address;  /* TYPE_FUNCTION */
    size_t count;      /* members or elements, which follow in the cursor */
    bool cut;          /* a string or array that went on past what was recorded */
};

/** Reads one level. Malformed bytes fail the cursor. */
struct value value_read(struct cursor *cursor, const struct type *type);

/** Moves past one whole value. Malformed bytes fail the cursor. */
void value_skip(struct cursor *cursor, const struct type *type);

/** The variant in use in a value whose type has variants. */
struct variant {
    const struct type_member *member; /* NULL only if the bytes are malformed */
    struct cursor value;
};

/** Moves past all the members of a value whose first level has been read, and is known. */
struct variant value_read_variant(struct cursor *cursor, const struct type *type);

/** An integer, bool, enum, flag set or pointer, widened with its sign if it has one. */
__int128 value_integer(const struct value *value, const struct type *type);

/**
 * A short cut for the commonest value: a known integer of four or eight bytes, widened with its
 * sign if it has one. It is 1 + type->size bytes long. For anything else, returns false.
 */
static inline bool value_peek_word(const struct cursor *cursor, const struct type *type,
                                   uint64_t *out)
{
    const uint8_t *at = cursor->rest.data;
    size_t size = type->size;
    if (type->kind > TYPE_UNSIGNED || cursor->rest.len <= size || *at != VALUE_OK)
        return false;
    if (size == 8) {
        memcpy(out, at + 1, 8);
    } else if (size == 4) {
        uint32_t half;
        memcpy(&half, at + 1, 4);
        *out = type->kind == TYPE_SIGNED ? (uint64_t)(int32_t)half : half;
    } else {
        return false;
    }
    return true;
}

/** A TYPE_FLOAT of any size, exactly. */
__float128 value_real(const struct value *value);

static inline void value_put_status(struct buffer *out, enum value_status status)
{
    buffer_add_byte(out, (uint8_t)status);
}

static inline void value_put_number(struct buffer *out, const void *little_endian, size_t size)
{
    value_put_status(out, VALUE_OK);
    buffer_add(out, little_endian, size);
}

/** Starts an array, whose elements must follow. */
static inline void value_put_count(struct buffer *out, size_t count, bool cut)
{
    value_put_status(out, VALUE_OK);
    buffer_add_varint(out, (uint64_t)count << 1 | cut);
}

static inline void value_put_string(struct buffer *out, struct bytes text, bool cut)
{
    value_put_count(out, text.len, cut);
    buffer_add(out, text.data, text.len);
}

static inline void value_put_function(struct buffer *out, uint64_t address, struct bytes name)
{
    value_put_number(out, &address, sizeof address);
    buffer_add_varint(out, name.len);
    buffer_add(out, name.data, name.len);
}

/* Numbers as text. Exports print hundreds of millions of them, so none goes through printf. */
#pragma once

#include "model/value.h"

static inline unsigned number_width(uint64_t number)
{
    extern const uint64_t number_powers_[20];
    unsigned guess = (64 - __builtin_clzll(number | 1)) * 1233U >> 12; /* 1233/4096 is log10(2) */
    return guess + ((number | 1) >= number_powers_[guess]);
}

/** The eight digits of a number under 10^8, as bytes in reading order, by halving twice over. */
static inline uint64_t number_octet(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = fours * 10486 >> 20 & 0x7f0000007fU; /* each divided by 100 */
    uint64_t twos = high | (fours - high * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000fU;
    return (tens | (twos - tens * 10) << 8) | 0x3030303030303030U;
}

/** Writes the last `width` of those digits, from 1 to 8, and may spoil the rest of eight bytes. */
static inline uint8_t *number_write(uint8_t *into, uint32_t number, unsigned width)
{
    uint64_t digits = number_octet(number) >> (64 - 8 * width);
    memcpy(into, &digits, sizeof digits);
    return into + width;
}

enum {
    NUMBER_ROOM = 32
};

static inline __attribute__((always_inline)) uint8_t *number_write_all(uint8_t *into,
                                                                       uint64_t number)
{
    const uint64_t octet = 100000000;
    unsigned width = number_width(number);
    if (width <= 8)
        return number_write(into, (uint32_t)number, width);
    if (width > 16)
        into = number_write(into, (uint32_t)(number / octet / octet), width - 16);
    into = number_write(into, (uint32_t)(number / octet % octet), width > 16 ? 8 : width - 8);
    return number_write(into, (uint32_t)(number % octet), 8);
}

static inline void number_put(struct buffer *out, uint64_t number)
{
    vec_reserve(out, NUMBER_ROOM);
    uint8_t *start = out->items;
    out->len = number_write_all(start + out->len, number) - start;
}

/** A word from value_peek_word, in decimal. */
static inline void number_put_word(struct buffer *out, uint64_t word, const struct type *type)
{
    bool is_negative = type->kind == TYPE_SIGNED && (int64_t)word < 0;
    if (is_negative)
        buffer_add_byte(out, '-');
    number_put(out, is_negative ? -word : word);
}

/** Ten to that power, in a way that the compiler can fold. */
static inline uint64_t number_power(unsigned exponent)
{
    uint64_t power = 1;
    while (exponent--)
        power *= 10;
    return power;
}

/** `number` divided by ten to the power `decimals`, with all its decimals. */
static inline __attribute__((always_inline)) void
number_put_fixed(struct buffer *out, uint64_t number, unsigned decimals)
{
    uint64_t unit = number_power(decimals);
    vec_reserve(out, 2 * NUMBER_ROOM);
    uint8_t *start = out->items;
    uint8_t *point = number_write_all(start + out->len, number / unit);
    /* The leading 1 keeps the fraction's zeros, and the point then takes its place. */
    uint8_t *end = number_write_all(point, unit + number % unit);
    *point = '.';
    out->len = end - start;
}

/** In base 8, 10 or 16, with no prefix. */
void number_put_base(struct buffer *out, unsigned __int128 number, unsigned base);

/** "0x" and the digits. */
void number_put_hex(struct buffer *out, unsigned __int128 number);

/** Two hexadecimal digits for each byte. */
void number_put_bytes(struct buffer *out, struct bytes bytes);

/** A value of any integer type, in decimal. */
void number_put_integer(struct buffer *out, const struct value *value, const struct type *type);

/**
 * The fewest digits that read back as the same float of `size` bytes, always with a point or an
 * exponent; or "NaN", "Infinity" or "-Infinity".
 */
void number_put_real(struct buffer *out, __float128 number, size_t size);

/** Appends a name in the way that some format needs. */
typedef void name_writer(struct buffer *out, struct bytes name);

/** An enum's enumerator, or a flag set as "A|B|0x40". If no name applies, returns false. */
bool number_put_names(struct buffer *out, const struct value *value, const struct type *type,
                      name_writer *write);

/** Pads what was appended since the buffer's length was `start`, on the left, to `width`. */
void align_right(struct buffer *out, size_t start, size_t width);

static inline void put_spaces(struct buffer *out, size_t count)
{
    /* A fixed size makes the usual case one store. */
    vec_reserve(out, count + 16);
    uint8_t *into = out->items + out->len;
    out->len += count;
    memset(into, ' ', 16);
    if (count > 16)
        memset(into, ' ', count);
}

/**
 * Appends the printable ASCII that starts `text`, up to any `quote` or, with one, backslash, and
 * returns the rest. Names are short, and copying while looking beats strlen and memcpy.
 */
static inline const char *put_plain_start(struct buffer *out, const char *text, char quote)
{
    enum {
        STEP = 64
    };
    for (size_t len = STEP; len == STEP; text += len) {
        vec_reserve(out, STEP);
        uint8_t *into = out->items + out->len;
        for (len = 0; len < STEP; len++) {
            char byte = text[len];
            if (byte < ' ' || byte > '~' || (quote && (byte == quote || byte == '\\')))
                break;
            into[len] = byte;
        }
        out->len += len;
    }
    return text;
}

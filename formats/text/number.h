/* Numbers as text. Exports print hundreds of millions of them, so none goes through printf. */
#pragma once

#include "model/value.h"

static inline unsigned number_width(uint64_t number)
{
    extern const uint64_t number_powers_[20];
    unsigned guess = (64 - __builtin_clzll(number | 1)) * 1233U >> 12; /* 1233/4096 is log10(2) */
    return guess + ((number | 1) >= number_powers_[guess]);
}

/** Fills `width` characters with the last digits of the number. */
static inline void number_fill(uint8_t *into, uint64_t number, unsigned width)
{
    extern const char number_pairs_[201];
    for (; width >= 2; number /= 100) {
        width -= 2;
        memcpy(into + width, number_pairs_ + number % 100 * 2, 2);
    }
    if (width)
        *into = (uint8_t)('0' + number % 10);
}

static inline void number_put(struct buffer *out, uint64_t number)
{
    unsigned width = number_width(number);
    number_fill(buffer_extend(out, width), number, width);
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
static inline void number_put_fixed(struct buffer *out, uint64_t number, unsigned decimals)
{
    uint64_t unit = number_power(decimals);
    number_put(out, number / unit);
    uint8_t *fraction = buffer_extend(out, decimals + 1);
    *fraction = '.';
    number_fill(fraction + 1, number % unit, decimals);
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

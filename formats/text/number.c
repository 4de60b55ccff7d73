#include "formats/text/number.h"

#include <stdio.h>

#if !__HAVE_FLOAT128
/* glibc has these, and declares them only for a compiler that knows _Float128. */
int strfromf128(char *text, size_t size, const char *format, __float128 number);
__float128 strtof128(const char *text, char **end);
#endif

#define POWERS(first) first, (first)*10, (first)*100, (first)*1000, (first)*10000

const uint64_t number_powers_[20] = {POWERS(1UL), POWERS(100000UL), POWERS(10000000000UL),
                                     POWERS(1000000000000000UL)};

static const char digits[] = "0123456789abcdef";

void number_put_base(struct buffer *out, unsigned __int128 number, unsigned base)
{
    char text[48];
    size_t at = sizeof text;
    do {
        unsigned __int128 rest = number / base;
        text[--at] = digits[number - rest * base];
        number = rest;
    } while (number);
    buffer_add(out, text + at, sizeof text - at);
}

void number_put_hex(struct buffer *out, unsigned __int128 number)
{
    uint64_t word = (uint64_t)number;
    buffer_add_text(out, "0x");
    if (word != number) {
        number_put_base(out, number, 16);
        return;
    }
    size_t width = (67 - __builtin_clzll(word | 1)) / 4;
    for (uint8_t *into = buffer_extend(out, width); width--; word >>= 4)
        into[width] = digits[word & 15];
}

void number_put_bytes(struct buffer *out, struct bytes bytes)
{
    uint8_t *into = buffer_extend(out, bytes.len * 2);
    for (size_t i = 0; i < bytes.len; i++) {
        into[2 * i] = digits[bytes.data[i] >> 4];
        into[2 * i + 1] = digits[bytes.data[i] & 15];
    }
}

void number_put_integer(struct buffer *out, const struct value *value, const struct type *type)
{
    __int128 number = value_integer(value, type);
    unsigned __int128 magnitude = number;
    if (number < 0 && (type->kind == TYPE_SIGNED || type->is_signed)) {
        buffer_add_byte(out, '-');
        magnitude = -magnitude;
    }
    if (magnitude >> 64)
        number_put_base(out, magnitude, 10);
    else
        number_put(out, (uint64_t)magnitude);
}

/** Whether that many digits were enough. */
static bool format_real(char *text, size_t room, __float128 number, size_t size, int precision)
{
    if (size <= sizeof(double)) {
        snprintf(text, room, "%.*g", precision, (double)number);
        return size == sizeof(double) ? strtod(text, NULL) == number : strtof(text, NULL) == number;
    }
    char format[16];
    snprintf(format, sizeof format, "%%.%dg", precision);
    strfromf128(text, room, format, number);
    return size == sizeof number ? strtof128(text, NULL) == number : strtold(text, NULL) == number;
}

void number_put_real(struct buffer *out, __float128 number, size_t size)
{
    if (!__builtin_isfinite(number)) {
        buffer_add_text(out, number > 0 ? "Infinity" : number < 0 ? "-Infinity" : "NaN");
        return;
    }
    /* Any decimal of this many digits survives the type, and three more always identify a value. */
    int least = size <= 4 ? 6 : size == 8 ? 15 : size == 10 ? 18 : 33;
    char text[64];
    for (int precision = least; precision <= least + 3; precision++)
        if (format_real(text, sizeof text, number, size, precision))
            break;
    buffer_add_text(out, text);
    if (!strpbrk(text, ".e"))
        buffer_add_text(out, ".0");
}

static bool put_flags(struct buffer *out, uint64_t number, const struct type *type,
                      name_writer *write)
{
    uint64_t named = 0;
    bool any = false;
    for (size_t i = 0; i < type->count; i++) {
        const struct enumerator *flag = &type->enumerators[i];
        bool says_more = flag->mask ? flag->mask & ~named : !any && !number;
        if ((number & flag->mask) != flag->value || !says_more)
            continue;
        if (any)
            buffer_add_byte(out, '|');
        write(out, bytes_of_text(flag->name));
        named |= flag->mask;
        any = true;
    }
    if (any && number & ~named) {
        buffer_add_byte(out, '|');
        number_put_hex(out, number & ~named);
    }
    return any;
}

bool number_put_names(struct buffer *out, const struct value *value, const struct type *type,
                      name_writer *write)
{
    __int128 number = value_integer(value, type);
    if (type->is_signed ? number != (int64_t)number : number != (uint64_t)number)
        return false;
    if (type->kind == TYPE_FLAGS)
        return put_flags(out, (uint64_t)number, type, write);
    for (size_t i = 0; i < type->count; i++) {
        if (type->enumerators[i].value == (uint64_t)number) {
            write(out, bytes_of_text(type->enumerators[i].name));
            return true;
        }
    }
    return false;
}

void align_right(struct buffer *out, size_t start, size_t width)
{
    size_t len = out->len - start;
    if (len >= width)
        return;
    buffer_extend(out, width - len);
    memmove(out->items + start + width - len, out->items + start, len);
    memset(out->items + start, ' ', width - len);
}

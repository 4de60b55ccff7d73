#include "base/text.h"

size_t text_decode(struct bytes text, uint32_t *code_point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = text.data[0];
    *code_point = lead;
    if (lead < 0x80)
        return 1;
    size_t len = lead >= 0xf8 ? 0 : lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 0;
    if (!len || len > text.len)
        return 0;
    uint32_t code = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.data[i] & 0x3f);
    }
    if (code < least[len] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *code_point = code;
    return len;
}

bool text_is_inert(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                    (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !reorders && code != 0xfffe && code != 0xffff; /* XML forbids those two */
}

static void escape_byte(struct buffer *out, uint8_t byte)
{
    static const char hex[] = "0123456789abcdef";
    const char *name = byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : byte == '\r' ? "\\r" : NULL;
    if (name)
        buffer_add_text(out, name);
    else
        buffer_add(out, (char[]){'\\', 'x', hex[byte >> 4], hex[byte & 15]}, 4);
}

void text_escape(struct buffer *out, struct bytes text, char quote)
{
    for (size_t at = 0; at < text.len;) {
        uint32_t code;
        size_t len = text_decode(bytes_of(text.data + at, text.len - at), &code);
        if (!len || !text_is_inert(code)) {
            escape_byte(out, text.data[at++]);
            continue;
        }
        if (quote && (code == (uint8_t)quote || code == '\\'))
            buffer_add_byte(out, '\\');
        buffer_add(out, text.data + at, len);
        at += len;
    }
}

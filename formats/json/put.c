#include "formats/json/put.h"

#include "base/text.h"

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static void put_escaped(struct buffer *out, struct bytes character, uint32_t code)
{
    if (code == '"' || code == '\\')
        buffer_add(out, (char[]){'\\', (char)code}, 2);
    else if (code == '\n' || code == '\t' || code == '\r')
        buffer_add_text(out, code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r");
    else if (!text_is_inert(code)) /* JSON is often read in a terminal */
        buffer_printf(out, "\\u%04x", code);
    else
        buffer_add(out, character.data, character.len);
}

bool json_put_characters(struct buffer *out, struct bytes text)
{
    bool valid = true;
    for (size_t at = 0; at < text.len;) {
        size_t plain = at;
        while (plain < text.len && is_plain(text.data[plain]))
            plain++;
        buffer_add(out, text.data + at, plain - at);
        if (plain == text.len)
            break;
        uint32_t code;
        size_t len = text_decode(bytes_of(text.data + plain, text.len - plain), &code);
        if (len)
            put_escaped(out, bytes_of(text.data + plain, len), code);
        else
            buffer_add_text(out, "\\ufffd");
        valid &= len > 0;
        at = plain + (len ?: 1);
    }
    return valid;
}

bool json_put_bytes(struct buffer *out, struct bytes text)
{
    buffer_add_byte(out, '"');
    bool valid = json_put_characters(out, text);
    buffer_add_byte(out, '"');
    return valid;
}

void json_put_text(struct buffer *out, const char *text)
{
    if (!text) {
        buffer_add_text(out, "null");
        return;
    }
    buffer_add_byte(out, '"');
    text = put_plain_start(out, text, '"');
    if (*text)
        json_put_characters(out, bytes_of_text(text));
    buffer_add_byte(out, '"');
}

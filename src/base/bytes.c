#include "base/bytes.h"

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    buffer_add_text(buffer, text);
    free(text);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_extend(buffer, 0) = '\0';
    return (const char *)buffer->items;
}

void buffer_free(struct buffer *buffer)
{
    vec_free(buffer);
}

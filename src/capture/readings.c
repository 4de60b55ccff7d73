#include "capture/readings.h"

#include "debuginfo/functions.h"

struct source {
    const struct phase *phase;
    const struct reading *readings;
    const struct layout *layout;
};

static void put_loss(const struct reading *readings, struct slice slice, struct buffer *out)
{
    value_put_status(out, readings[slice.read].status ?: VALUE_UNREADABLE);
}

static void put_number(const struct reading *readings, const struct shape *shape,
                       struct buffer *out)
{
    const uint8_t *data = slice_data(readings, shape->data);
    if (!shape->bit_size && shape->size <= shape->data.size) {
        value_put_number(out, data, shape->size);
        return;
    }
    unsigned __int128 number = 0;
    memcpy(&number, data, shape->data.size);
    unsigned unused = 128 - (shape->bit_size ? shape->bit_size : 8 * shape->data.size);
    number = number >> shape->bit_offset << unused;
    number =
        shape->data.is_signed ? (unsigned __int128)((__int128)number >> unused) : number >> unused;
    value_put_number(out, &number, shape->size);
}

static void put_function(const struct source *source, const struct shape *shape, struct buffer *out)
{
    remote_addr address = slice_number(source->readings, shape->data);
    const struct module *module = layout_find(source->layout, address);
    const struct function *function =
        module ? function_holding(module->image, address - module->bias) : NULL;
    bool is_start = function && function->address == address - module->bias;
    value_put_function(out, address,
                       bytes_of_text(is_start ? function_name(function, NAME_SIMPLE) : ""));
}

/** As much of the slice as was got. */
static struct bytes slice_bytes(const struct reading *readings, struct slice slice)
{
    uint32_t got = readings[slice.read].got;
    if (got <= slice.offset)
        return (struct bytes){0};
    got -= slice.offset;
    return bytes_of(slice_data(readings, slice), got < slice.size ? got : slice.size);
}

static void put_string(const struct source *source, const struct shape *shape, struct buffer *out)
{
    const struct reading *readings = source->readings;
    struct bytes text = slice_bytes(readings, shape->data);
    if (!text.len) {
        const struct read *read = &source->phase->reads[shape->data.read];
        /* The string's own pointer, and not one on the way to it. */
        if (read->kind == READ_STRING && !read->number && slice_is_got(readings, read->a) &&
            !slice_number(readings, read->a))
            value_put_status(out, VALUE_NULL);
        else
            put_loss(readings, shape->data, out);
        return;
    }
    size_t len = strnlen((const char *)text.data, text.len);
    bool is_whole = len < text.len || (shape->kind == SHAPE_CHARACTERS && len == shape->data.size);
    value_put_string(out, bytes_of(text.data, len < shape->size ? len : shape->size), !is_whole);
}

static void put_counted(const struct reading *readings, const struct shape *shape,
                        struct buffer *out)
{
    uint64_t count = slice_count(readings, shape->count);
    struct bytes data = slice_bytes(readings, shape->data);
    if (count && !data.len)
        put_loss(readings, shape->data, out);
    else
        value_put_string(out, bytes_of(data.data, count < data.len ? count : data.len),
                         count > data.len);
}

static void put_shape(const struct source *source, const struct shape *shape, struct buffer *out);

static void put_children(const struct source *source, const struct shape *shape, struct buffer *out)
{
    uint64_t count = shape->child_count;
    if (shape->kind == SHAPE_STRUCT) {
        value_put_status(out, VALUE_OK);
    } else {
        uint64_t all =
            shape->count.size ? slice_count(source->readings, shape->count) : shape->fixed_count;
        count = all < count ? all : count;
        value_put_count(out, count, all > count);
    }
    for (size_t i = 0; i < count; i++)
        put_shape(source, &shape->children[i], out);
}

static void put_if(const struct source *source, const struct shape *shape, struct buffer *out)
{
    if (slice_number(source->readings, shape->data))
        put_shape(source, shape->children, out);
    else
        value_put_status(out, shape->status);
}

static void put_variants(const struct source *source, const struct shape *shape, struct buffer *out)
{
    uint64_t tag = slice_number(source->readings, shape->data), held = 0;
    while (held < shape->child_count && shape->children[held].tag != tag &&
           !shape->children[held].is_default)
        held++;
    if (held == shape->child_count) {
        value_put_status(out, VALUE_UNKNOWN_TYPE);
        return;
    }
    value_put_status(out, VALUE_OK);
    value_put_number(out, &held, shape->size);
    for (size_t i = 0; i < shape->child_count; i++) {
        if (i == held)
            put_shape(source, &shape->children[i], out);
        else
            value_put_status(out, VALUE_NULL);
    }
}

static void put_shape(const struct source *source, const struct shape *shape, struct buffer *out)
{
    const struct reading *readings = source->readings;
    if (shape->kind == SHAPE_UNAVAILABLE)
        value_put_status(out, shape->status);
    else if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_CHARACTERS)
        put_string(source, shape, out);
    else if (!slice_is_got(readings, shape->count))
        put_loss(readings, shape->count, out);
    else if (shape->kind == SHAPE_COUNTED)
        put_counted(readings, shape, out);
    else if (!slice_is_got(readings, shape->data))
        put_loss(readings, shape->data, out);
    else if (shape->kind == SHAPE_NUMBER)
        put_number(readings, shape, out);
    else if (shape->kind == SHAPE_FUNCTION)
        put_function(source, shape, out);
    else if (shape->kind == SHAPE_VARIANTS)
        put_variants(source, shape, out);
    else if (shape->kind == SHAPE_IF)
        put_if(source, shape, out);
    else
        put_children(source, shape, out);
}

void phase_put_values(const struct phase *phase, const struct reading *readings,
                      const struct layout *layout, struct buffer *out)
{
    const struct source source = {phase, readings, layout};
    for (size_t i = 0; i < phase->fields.len; i++) {
        const struct shape *shape = &phase->shapes[i];
        /* Most values are the low bytes of a register, and a stub can log millions a second. */
        if (shape->kind == SHAPE_NUMBER && !shape->bit_size && shape->size <= shape->data.size &&
            shape->size <= sizeof(uint64_t) &&
            shape->data.offset + sizeof(uint64_t) <= readings[shape->data.read].got) {
            vec_reserve(out, 1 + sizeof(uint64_t));
            uint8_t *at = out->items + out->len;
            out->len += 1 + shape->size;
            memcpy(at + 1, slice_data(readings, shape->data), sizeof(uint64_t));
            *at = VALUE_OK;
        } else {
            put_shape(&source, shape, out);
        }
    }
}

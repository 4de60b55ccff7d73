#include "formats/store/chunk.h"

#include "formats/store/layout.h"

#include <zlib.h>

#define FILE_MAGIC "\x89PTRACER"

enum {
    FLAG_IN_ORDER = 1,
    LEAST_BLOCK = 2048, /* a shorter run of bytes does not pay for an entropy table of its own */
};

static uint32_t checksum(const uint8_t *data, size_t len)
{
    return (uint32_t)crc32_z(0, data, len);
}

static void put_fixed(struct buffer *out, uint64_t number, size_t size)
{
    buffer_add(out, &number, size);
}

/** Whether the last four of the first `size` bytes are the checksum of the others. */
static bool is_sealed(struct bytes bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes);
    struct bytes sealed = cursor_bytes(&cursor, size - 4);
    return cursor_fixed(&cursor, 4) == checksum(sealed.data, sealed.len) && !cursor.failed;
}

static void seal(struct buffer *out, size_t start)
{
    put_fixed(out, checksum(out->items + start, out->len - start), 4);
}

void file_header_put(struct buffer *out)
{
    size_t start = out->len;
    buffer_add_text(out, FILE_MAGIC);
    put_fixed(out, FORMAT_VERSION, 4);
    seal(out, start);
}

uint32_t file_header_parse(struct bytes bytes)
{
    if (!is_sealed(bytes, FILE_HEADER_SIZE))
        return 0;
    struct cursor cursor = cursor_over(bytes);
    if (memcmp(cursor_bytes(&cursor, strlen(FILE_MAGIC)).data, FILE_MAGIC, strlen(FILE_MAGIC)) != 0)
        return 0;
    return (uint32_t)cursor_fixed(&cursor, 4);
}

bool chunk_header_parse(struct bytes bytes, struct chunk_header *out)
{
    if (!is_sealed(bytes, CHUNK_HEADER_SIZE))
        return false;
    struct cursor cursor = cursor_over(bytes);
    if (memcmp(cursor_bytes(&cursor, 4).data, CHUNK_MARKER, 4) != 0)
        return false;
    out->kind = cursor_fixed(&cursor, 2);
    out->in_order = cursor_fixed(&cursor, 2) & FLAG_IN_ORDER;
    out->size = (uint32_t)cursor_fixed(&cursor, 4);
    out->events = (uint32_t)cursor_fixed(&cursor, 4);
    out->first_event = cursor_fixed(&cursor, 8);
    out->min_ts = cursor_fixed(&cursor, 8);
    out->max_ts = cursor_fixed(&cursor, 8);
    out->checksum = (uint32_t)cursor_fixed(&cursor, 4);
    return out->size <= MAX_CHUNK_BYTES && out->events <= MAX_CHUNK_EVENTS;
}

static void header_put(struct buffer *out, const struct chunk_header *header)
{
    size_t start = out->len;
    buffer_add_text(out, CHUNK_MARKER);
    put_fixed(out, header->kind, 2);
    put_fixed(out, header->in_order ? FLAG_IN_ORDER : 0, 2);
    put_fixed(out, header->size, 4);
    put_fixed(out, header->events, 4);
    put_fixed(out, header->first_event, 8);
    put_fixed(out, header->min_ts, 8);
    put_fixed(out, header->max_ts, 8);
    put_fixed(out, header->checksum, 4);
    seal(out, start);
}

bool chunk_is_sound(const struct chunk_header *header, struct bytes payload)
{
    return payload.len == header->size && checksum(payload.data, payload.len) == header->checksum;
}

void part_free(struct part *part)
{
    buffer_free(&part->bytes);
    vec_free(&part->seams);
}

static bool compress_run(struct buffer *out, ZSTD_CCtx *zstd, ZSTD_inBuffer *in,
                         ZSTD_EndDirective how)
{
    for (size_t left = 1; left;) {
        vec_reserve(out, ZSTD_compressBound(in->size - in->pos));
        ZSTD_outBuffer room = {out->items, out->cap, out->len};
        left = ZSTD_compressStream2(zstd, &room, in, how);
        if (ZSTD_isError(left))
            return false;
        out->len = room.pos;
    }
    return true;
}

/* A zstd block has one entropy table, so ending one at each seam codes each column by its own. */
static bool put_part(struct buffer *out, const struct part *part, ZSTD_CCtx *zstd)
{
    put_fixed(out, part->bytes.len, 4);
    size_t start = out->len;
    put_fixed(out, 0, 4);
    if (!part->bytes.len)
        return true;
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setPledgedSrcSize(zstd, part->bytes.len);
    ZSTD_inBuffer in = {part->bytes.items, 0, 0};
    vec_foreach(seam, &part->seams) {
        in.size = *seam;
        if (in.size - in.pos >= LEAST_BLOCK && !compress_run(out, zstd, &in, ZSTD_e_flush))
            return false;
    }
    in.size = part->bytes.len;
    if (!compress_run(out, zstd, &in, ZSTD_e_end))
        return false;
    uint32_t stored = (uint32_t)(out->len - start - 4);
    memcpy(out->items + start, &stored, 4);
    return true;
}

bool chunk_put(struct buffer *out, struct chunk_header header, const struct part *parts,
               size_t count, ZSTD_CCtx *zstd)
{
    size_t start = out->len;
    buffer_extend(out, CHUNK_HEADER_SIZE);
    for (size_t i = 0; i < count; i++)
        if (!put_part(out, &parts[i], zstd))
            return false;
    size_t end = out->len;
    header.size = (uint32_t)(end - start - CHUNK_HEADER_SIZE);
    header.checksum = checksum(out->items + start + CHUNK_HEADER_SIZE, header.size);
    out->len = start;
    header_put(out, &header);
    out->len = end;
    return true;
}

bool chunk_take_part(struct cursor *payload, size_t *budget, ZSTD_DCtx *zstd, struct buffer *out)
{
    size_t size = cursor_fixed(payload, 4);
    struct bytes stored = cursor_bytes(payload, cursor_fixed(payload, 4));
    out->len = 0;
    if (payload->failed || size > *budget)
        return false;
    *budget -= size;
    return ZSTD_decompressDCtx(zstd, buffer_extend(out, size), size, stored.data, stored.len) ==
           size;
}

/* The binary form. A survey of the chunks' headers comes first, so that reading can skip chunks. */
#include "formats/json/get.h"
#include "formats/store/decoder.h"
#include "formats/store/form.h"

enum {
    SEARCH_BYTES = 64 << 10,
    PART_HEADER_SIZE = 8,
};

struct chunk {
    struct chunk_header header;
    uint64_t offset;  /* of the header */
    uint64_t horizon; /* the least time in it and in all that follow */
};

struct binary {
    VEC(struct chunk) chunks; /* of events */
    size_t next;
    uint64_t surveyed; /* where the next header should be */
    uint64_t resume;   /* where to search from if it is not: the chunk before may have lost bytes */
    uint64_t events;   /* that the next header should say came before it */

    ZSTD_DCtx *zstd;
    struct buffer stored;
    struct buffer parts[PART_COUNT];
    struct decoder decoder;
};

static bool header_at(struct source *source, uint64_t offset, struct chunk_header *out)
{
    struct binary *binary = source->state;
    binary->stored.len = 0;
    return source_read(source, offset, CHUNK_HEADER_SIZE, &binary->stored) &&
           chunk_header_parse(buffer_bytes(&binary->stored), out) &&
           out->first_event >= binary->events &&
           offset + CHUNK_HEADER_SIZE + out->size <= source->size;
}

/** The offset of the first sound header from `offset` on, or the stream's size. */
static uint64_t search(struct source *source, uint64_t offset, struct chunk_header *out)
{
    const size_t marker_size = strlen(CHUNK_MARKER);
    SCOPED(buffer) struct buffer window = {0};
    for (; offset < source->size; offset += SEARCH_BYTES) {
        window.len = 0;
        source_read(source, offset, SEARCH_BYTES + marker_size, &window);
        const uint8_t *end = window.items + window.len;
        for (const uint8_t *at = window.items;
             at && (at = memmem(at, end - at, CHUNK_MARKER, marker_size)); at++)
            if (header_at(source, offset + (at - window.items), out))
                return offset + (at - window.items);
    }
    return source->size;
}

static bool unpack(struct binary *binary, size_t count)
{
    if (!binary->zstd)
        binary->zstd = ZSTD_createDCtx();
    struct cursor payload = cursor_over(buffer_bytes(&binary->stored));
    size_t budget = MAX_CHUNK_BYTES;
    for (size_t i = 0; i < count; i++)
        if (!binary->zstd || !chunk_take_part(&payload, &budget, binary->zstd, &binary->parts[i]))
            return false;
    return true;
}

static bool load(struct source *source, const struct chunk *chunk, size_t parts)
{
    struct binary *binary = source->state;
    binary->stored.len = 0;
    return source_read(source, chunk->offset + CHUNK_HEADER_SIZE, chunk->header.size,
                       &binary->stored) &&
           chunk_is_sound(&chunk->header, buffer_bytes(&binary->stored)) && unpack(binary, parts);
}

static void survey_notes(struct source *source, const struct chunk *chunk)
{
    struct binary *binary = source->state;
    if (!load(source, chunk, 1)) {
        source_damage(source, 0, "the notes at byte %lu are damaged", chunk->offset);
        return;
    }
    for (struct cursor lines = cursor_over(buffer_bytes(&binary->parts[0])); lines.rest.len;) {
        const uint8_t *end = memchr(lines.rest.data, '\n', lines.rest.len);
        struct bytes line =
            cursor_bytes(&lines, end ? end + 1u - lines.rest.data : (long)lines.rest.len);
        AUTO(json_object)
        struct json_object *object = line.len <= MAX_RECORD_BYTES ? json_parse_object(line) : NULL;
        source_take_note(source, object);
    }
}

static bool all_are_known(const struct catalog *catalog, struct bytes part)
{
    for (struct cursor cursor = cursor_over(part); cursor.rest.len;)
        if (!catalog_find(catalog, cursor_bytes(&cursor, cursor_varint(&cursor))))
            return false;
    return true;
}

/* The checksum covers the whole chunk, so it is worth reading only for a new definition. */
static void learn_from(struct source *source, const struct chunk *chunk)
{
    struct binary *binary = source->state;
    uint64_t start = chunk->offset + CHUNK_HEADER_SIZE;
    binary->stored.len = 0;
    source_read(source, start, PART_HEADER_SIZE, &binary->stored);
    struct cursor sizes = cursor_over(buffer_bytes(&binary->stored));
    size_t stored = cursor_fixed(&sizes, PART_HEADER_SIZE) >> 32;
    if (stored > chunk->header.size ||
        !source_read(source, start + PART_HEADER_SIZE, stored, &binary->stored) ||
        !unpack(binary, 1) || all_are_known(source->catalog, buffer_bytes(&binary->parts[0])) ||
        !load(source, chunk, 1))
        return;
    for (struct cursor cursor = cursor_over(buffer_bytes(&binary->parts[0])); cursor.rest.len;)
        catalog_intern(source->catalog, cursor_bytes(&cursor, cursor_varint(&cursor)));
}

static void learn_definitions(struct source *source)
{
    struct binary *binary = source->state;
    vec_foreach(chunk, &binary->chunks)
        learn_from(source, chunk);
}

static void survey_chunk(struct source *source, const struct chunk *chunk)
{
    struct binary *binary = source->state;
    uint64_t first = chunk->header.first_event;
    if (first > binary->events)
        source_damage(source, first - binary->events,
                      "events %lu to %lu are missing, before byte %lu", binary->events + 1, first,
                      chunk->offset);
    else if (chunk->offset != binary->surveyed)
        source_damage(source, 0, "the bytes before byte %lu are damaged", chunk->offset);
    binary->events = first + chunk->header.events;
    binary->resume = chunk->offset + CHUNK_HEADER_SIZE;
    binary->surveyed = binary->resume + chunk->header.size;
    if (chunk->header.kind == CHUNK_NOTES) {
        survey_notes(source, chunk);
    } else if (chunk->header.kind == CHUNK_EVENTS && chunk->header.events) {
        vec_push(&binary->chunks, *chunk);
        if (chunk->header.max_ts > source->latest_ts)
            source->latest_ts = chunk->header.max_ts;
    }
}

static void survey_start(struct source *source)
{
    struct binary *binary = source->state;
    binary->stored.len = 0;
    if (!source_read(source, 0, FILE_HEADER_SIZE, &binary->stored) && source->is_live)
        return;
    source->summary.version = file_header_parse(buffer_bytes(&binary->stored));
    if (!source->summary.version)
        source_damage(source, 0, "the header of %s is damaged", BINARY_FILE);
    binary->surveyed = FILE_HEADER_SIZE;
}

static uint64_t survey(struct source *source)
{
    struct binary *binary = source->state;
    if (!binary->surveyed)
        survey_start(source);
    while (binary->surveyed < source->size && source->summary.version <= FORMAT_VERSION) {
        struct chunk chunk = {.offset = binary->surveyed};
        if (!header_at(source, chunk.offset, &chunk.header)) {
            if (source->is_live)
                break;
            chunk.offset = search(source, binary->resume, &chunk.header);
        }
        if (chunk.offset == source->size) {
            source_damage(source, 0, "the last %lu bytes of %s are not a whole chunk",
                          source->size - binary->surveyed, BINARY_FILE);
            binary->surveyed = source->size;
            break;
        }
        survey_chunk(source, &chunk);
    }
    uint64_t horizon = UINT64_MAX;
    for (size_t i = binary->chunks.len; i-- > binary->next;) {
        struct chunk *chunk = &binary->chunks.items[i];
        chunk->horizon = horizon = chunk->header.min_ts < horizon ? chunk->header.min_ts : horizon;
    }
    return binary->events;
}

static void give_up(struct source *source, const struct chunk *chunk, uint32_t count)
{
    uint64_t end = chunk->header.first_event + chunk->header.events;
    source_damage(source, count, "events %lu to %lu are missing: the chunk at byte %lu is damaged",
                  end - count + 1, end, chunk->offset);
}

/* A rest is recorded at its end, and version 0.1.0 left its start out of the chunk's times. */
static bool is_in_range(const struct source *source, size_t index)
{
    const struct chunk *chunks = ((const struct binary *)source->state)->chunks.items;
    return chunks[index].header.max_ts >= source->from &&
           (!index || chunks[index].header.min_ts <= source->to ||
            chunks[index - 1].header.min_ts <= source->to);
}

static bool advance(struct source *source, struct stretch *out)
{
    struct binary *binary = source->state;
    if (binary->decoder.left)
        give_up(source, &binary->chunks.items[binary->next - 1], binary->decoder.left);
    binary->decoder.left = 0;
    while (binary->next < binary->chunks.len) {
        const struct chunk *chunk = &binary->chunks.items[binary->next++];
        const struct chunk_header *header = &chunk->header;
        source->done = chunk->offset;
        if (!is_in_range(source, binary->next - 1))
            continue;
        bool is_sound = load(source, chunk, source->with_values ? PART_COUNT : PART_VALUES);
        struct bytes parts[PART_COUNT];
        for (size_t i = 0; i < PART_COUNT; i++)
            parts[i] = buffer_bytes(&binary->parts[i]);
        if (is_sound && decoder_start(&binary->decoder, source->catalog, parts, header->events,
                                      source->with_values)) {
            *out = (struct stretch){header->in_order, header->max_ts};
            return true;
        }
        give_up(source, chunk, header->events);
    }
    return false;
}

static size_t next_events(struct source *source, struct event **events)
{
    struct binary *binary = source->state;
    return decoder_next(&binary->decoder, events);
}

static uint64_t horizon(const struct source *source)
{
    const struct binary *binary = source->state;
    return binary->next < binary->chunks.len ? binary->chunks.items[binary->next].horizon
                                             : UINT64_MAX;
}

static void rest(struct source *source)
{
    struct binary *binary = source->state;
    ZSTD_freeDCtx(TAKE(binary->zstd));
    buffer_free(&binary->stored);
    for (size_t i = 0; i < PART_COUNT; i++)
        buffer_free(&binary->parts[i]);
    decoder_free(&binary->decoder);
}

static void release(struct source *source)
{
    struct binary *binary = source->state;
    vec_free(&binary->chunks);
}

const struct source_form binary_form = {
    BINARY_FILE, sizeof(struct binary), survey,  learn_definitions,
    advance,     next_events,           horizon, rest,
    release,
};

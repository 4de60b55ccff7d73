/*
 * Reaches what checksums and compression hide from a fuzzer. The input is a byte that picks the
 * reader, a byte that counts the events, and a chunk's three parts with SEPARATOR between them.
 */
#include "formats/store/chunk.h"
#include "readers.h"

#define SEPARATOR "<part>"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ZSTD_CCtx *zstd;
    zstd = zstd ?: ZSTD_createCCtx();
    struct cursor input = cursor_over(bytes_of(data, size));
    unsigned choice = cursor_byte(&input);
    struct chunk_header header = {CHUNK_EVENTS, choice >> 7, .events = cursor_byte(&input),
                                  .max_ts = UINT64_MAX};
    struct part parts[PART_COUNT] = {0};
    for (size_t i = 0; i < PART_COUNT && input.rest.len; i++) {
        const uint8_t *end = memmem(input.rest.data, input.rest.len, SEPARATOR, strlen(SEPARATOR));
        struct bytes part =
            cursor_bytes(&input, end ? (size_t)(end - input.rest.data) : input.rest.len);
        buffer_add(&parts[i].bytes, part.data, part.len);
        cursor_bytes(&input, strlen(SEPARATOR));
    }
    SCOPED(buffer) struct buffer stream = {0};
    file_header_put(&stream);
    if (!chunk_put(&stream, header, parts, PART_COUNT, zstd))
        abort();
    for (size_t i = 0; i < PART_COUNT; i++)
        part_free(&parts[i]);
    read_stream(BINARY_FILE, buffer_bytes(&stream), choice);
    return 0;
}

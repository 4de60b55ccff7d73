/* The frame of the binary form: a file header, then checksummed chunks of compressed parts. */
#pragma once

#include "base/bytes.h"

#include <zstd.h>

enum {
    FILE_HEADER_SIZE = 16,
    CHUNK_HEADER_SIZE = 48,
};

#define CHUNK_MARKER "\xc7ptc"

/* Stored in traces: append only. */
enum chunk_kind {
    CHUNK_NOTES = 1, /* one part: lines of JSON */
    CHUNK_EVENTS,
};

/* Stored in traces: append only. */
enum chunk_part {
    PART_DEFINITIONS,
    PART_STRUCTURE,
    PART_VALUES,
    PART_COUNT,
};

struct chunk_header {
    enum chunk_kind kind;
    bool in_order;        /* no event is earlier than the one before it */
    uint32_t size;        /* of the payload */
    uint32_t events;      /* in this chunk */
    uint64_t first_event; /* how many are in the chunks before it */
    uint64_t min_ts, max_ts;
    uint32_t checksum; /* of the payload */
};

void file_header_put(struct buffer *out);

/** The format's version, or 0 if these bytes are no file header. */
uint32_t file_header_parse(struct bytes bytes);

/** Returns false unless the bytes start with a sound header that is within the limits. */
bool chunk_header_parse(struct bytes bytes, struct chunk_header *out);

bool chunk_is_sound(const struct chunk_header *header, struct bytes payload);

/** A part before compression. Bytes of a different nature start at each offset in `seams`. */
struct part {
    struct buffer bytes;
    VEC(size_t) seams;
};

static inline void part_seam(struct part *part)
{
    vec_push(&part->seams, part->bytes.len);
}

void part_free(struct part *part);

/** Appends a whole chunk; the header's size and checksum are ignored. False if zstd fails. */
MUST_USE bool chunk_put(struct buffer *out, struct chunk_header header, const struct part *parts,
                        size_t count, ZSTD_CCtx *zstd);

/**
 * Decompresses the part at the cursor into `out`, replacing its contents. `budget` is what the
 * chunk may still unpack to, and goes down.
 */
MUST_USE bool chunk_take_part(struct cursor *payload, size_t *budget, ZSTD_DCtx *zstd,
                              struct buffer *out);

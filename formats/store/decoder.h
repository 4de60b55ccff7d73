/* Turns the parts of one chunk back into events. It trusts none of their bytes. */
#pragma once

#include "formats/store/catalog.h"
#include "formats/store/chunk.h"
#include "formats/store/lanes.h"

struct value_reader {
    struct cursor data, lengths;
    size_t width; /* 0: each record has its length in `lengths` */
};

/** Zeroed has no events. */
struct decoder {
    uint32_t left; /* events not yet decoded */
    bool failed;
    bool has_values;
    bool is_usual; /* `event` is a plain enter or return of the current lane */
    struct event event;
    struct event *block; /* for a run of such events */
    struct cursor columns[STRUCTURE_COLUMNS];
    VEC(const struct definition *) definitions;
    VEC(struct value_reader) values;
    struct buffer records; /* those that were stored as planes */
    struct lanes lanes;
    struct lane *lane;
    VEC(struct frame) frames;
};

/**
 * The parts are borrowed until the next start. Unless `with_values`, that part is ignored and
 * events come with none. Returns false if a part is malformed.
 */
MUST_USE bool decoder_start(struct decoder *decoder, struct catalog *catalog,
                            const struct bytes parts[PART_COUNT], uint32_t events,
                            bool with_values);

/**
 * Gives the next few events and returns their number: 0 at the chunk's end, or with `failed` set at
 * malformed bytes. The caller may change their depths and tracks. Unknown kinds are passed over.
 */
size_t decoder_next(struct decoder *decoder, struct event **events);
void decoder_free(struct decoder *decoder);

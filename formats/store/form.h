/* What the two stored forms give a source, and what it gives them. */
#pragma once

#include "formats/store/source.h"

struct source_form {
    const char *file;
    size_t state_size; /* the state starts zeroed */

    /** Takes in the notes up to `source->size`, and returns the events so far. */
    uint64_t (*survey)(struct source *source);
    void (*learn_definitions)(struct source *source); /* NULL if the survey does that too */
    bool (*advance)(struct source *source, struct stretch *out);
    size_t (*events)(struct source *source, struct event **events);
    uint64_t (*horizon)(const struct source *source);
    void (*rest)(struct source *source);
    void (*free)(struct source *source);
};

extern const struct source_form binary_form, json_form;

/** Appends up to `len` bytes of the stream, and returns whether it got them all. */
bool source_read(struct source *source, uint64_t offset, size_t len, struct buffer *out);

/** Takes a note or a summary. Other objects are ignored. */
void source_take_note(struct source *source, struct json_object *object);

/** Records damage to the stream that cost `missing` events, as far as is known. */
void source_damage(struct source *source, uint64_t missing, const char *format, ...) PRINTF(3, 4);

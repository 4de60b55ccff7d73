/*
 * CTF's event classes, named "enter:FUNCTION" and so on, and their payloads. A number is a number
 * there and a whole string a string. Any other value is a string in the words of `replay`, so each
 * mix of known and unavailable values has a class of its own, under the same name.
 */
#pragma once

#include "base/map.h"
#include "model/event.h"

/** Zeroed is empty. */
struct ctf_classes {
    struct buffer metadata; /* declares every class so far */
    struct map ids;         /* plus one, by the hash of a shape */
    struct buffer shape;
};

/** Appends the event's payload, and returns the id of its class. */
uint32_t ctf_put_payload(struct ctf_classes *classes, struct buffer *out,
                         const struct event *event);
void ctf_classes_free(struct ctf_classes *classes);

/** Appends a string literal of the metadata's language. */
void ctf_put_literal(struct buffer *out, const char *text);

/* The names, version and limits of a stored session. ptracer-format(5) specifies it. */
#pragma once

#include <stddef.h>

#define SUMMARY_FILE "session.json"
#define BINARY_FILE "events.bin"
#define JSON_FILE "events.jsonl"

enum store_form {
    STORE_BINARY,
    STORE_JSON,
};

enum {
    /* Raised only by a change that an older reader would misread; additions leave it alone. */
    FORMAT_VERSION = 1,

    MAX_CHUNK_EVENTS = 65536,
    MAX_CHUNK_BYTES = 32 << 20, /* stored, and again once decompressed */
    MAX_EVENT_BYTES = 4 << 20,  /* values, text and backtrace */
    MAX_RECORD_BYTES = 2 << 20, /* a definition, a note, or session.json */
    MAX_LINE_BYTES = 48 << 20,  /* room for the largest event with every byte escaped */
    MAX_FRAMES = 4096,
    MAX_DEFINITIONS = 1 << 21,
};

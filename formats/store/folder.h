/* A session's directory and its files. Every function here waits for the disk. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "formats/store/layout.h"

struct folder {
    char *path;    /* BASE.N; NULL if it has not been made */
    int directory; /* the path can come to mean another one */
    int stream;    /* the file of events, locked for as long as it is open */
};

/** Whether folder_create would work now. No reader can take what it leaves meanwhile for a session.
 */
MUST_USE struct error *folder_try(const char *base);

/**
 * Makes BASE.N, with N above that of every session there, and with `header` in its stream. It never
 * touches an existing session, even when another tracer uses the same base. A failure leaves
 * nothing.
 */
MUST_USE struct error *folder_create(const char *base, enum store_form form, struct bytes header,
                                     struct bytes summary, struct folder *out);

/** Accepts a zeroed one. */
void folder_close(struct folder *folder);

/** A reader finds the old summary or the new, whole. */
MUST_USE struct error *folder_save_summary(const struct folder *folder, struct bytes summary);

/** Deletes the files that a session has, and then the directory unless it holds more. */
MUST_USE struct error *folder_delete(const char *path);

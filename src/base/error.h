/* Errors travel up as objects and gain context on the way. NULL means success. */
#pragma once

#include "base/alloc.h"

enum error_kind {
    ERROR_FAILURE, /* exit status 1 */
    ERROR_USAGE,   /* exit status 2: a bad option or spec, or a name that matches nothing */
};

struct error {
    enum error_kind kind;
    int number; /* the errno behind it, or 0 */
    char *message;
};

MUST_USE RETURNS_NONNULL struct error *error_new(const char *format, ...) PRINTF(1, 2);
MUST_USE RETURNS_NONNULL struct error *error_usage(const char *format, ...) PRINTF(1, 2);

/** An error whose `number` callers act on, and whose message does not spell that out. */
MUST_USE RETURNS_NONNULL struct error *error_numbered(int number, const char *message);

/** "MESSAGE: strerror(errno)", keeping errno in `number`. */
MUST_USE RETURNS_NONNULL struct error *error_errno(const char *format, ...) PRINTF(1, 2);

/** Puts "CONTEXT: " before the message and returns `err`, which may be NULL. */
MUST_USE struct error *error_wrap(struct error *err, const char *format, ...) PRINTF(2, 3);

/** For steps that must all run: returns `first` unless it is NULL, and frees the other. */
MUST_USE struct error *error_first(struct error *first, struct error *second);

/** The exit status that goes with it, which is 0 for NULL. */
static inline int error_status(const struct error *err)
{
    return !err ? 0 : err->kind == ERROR_USAGE ? 2 : 1;
}

/** Accepts NULL. */
void error_free(struct error *err);
DEFINE_AUTO(error)

/** Returns from the calling function if `call` gives an error. */
#define TRY(call)                      \
    do {                               \
        struct error *tried_ = (call); \
        if (tried_)                    \
            return tried_;             \
    } while (0)

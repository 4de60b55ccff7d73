#include "base/error.h"

#include <errno.h>
#include <string.h>

/* The text of the calling function's variable arguments. */
#define FORMATTED(format)                       \
    ({                                          \
        va_list args;                           \
        va_start(args, format);                 \
        char *text_ = xvasprintf(format, args); \
        va_end(args);                           \
        text_;                                  \
    })

static struct error *error_make(enum error_kind kind, int number, char *message)
{
    struct error *err = NEW(struct error);
    err->kind = kind;
    err->number = number;
    err->message = message;
    return err;
}

struct error *error_new(const char *format, ...)
{
    return error_make(ERROR_FAILURE, 0, FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
    return error_make(ERROR_USAGE, 0, FORMATTED(format));
}

struct error *error_numbered(int number, const char *message)
{
    struct error *err = error_new("%s", message);
    err->number = number;
    return err;
}

struct error *error_errno(const char *format, ...)
{
    int number = errno;
    char *what = FORMATTED(format);
    char *message = xasprintf("%s: %s", what, strerror(number));
    free(what);
    return error_make(ERROR_FAILURE, number, message);
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
    if (!err)
        return NULL;
    char *context = FORMATTED(format);
    char *message = xasprintf("%s: %s", context, err->message);
    free(context);
    free(err->message);
    err->message = message;
    return err;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_free(second);
    return first;
}

void error_free(struct error *err)
{
    if (!err)
        return;
    free(err->message);
    free(err);
}

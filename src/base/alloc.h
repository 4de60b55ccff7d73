/*
 * Allocation that does not return failure. Sizes from outside are checked against limits first, so
 * what is left is a machine out of memory: the process then ends with a message, and a target
 * survives that as it survives any other death of its tracer.
 */
#pragma once

#include "base/cleanup.h"

#include <stdarg.h>
#include <stddef.h>

#define RETURNS_NONNULL __attribute__((returns_nonnull))

RETURNS_NONNULL void *xmalloc(size_t size);
RETURNS_NONNULL void *xcalloc(size_t count, size_t size);
RETURNS_NONNULL void *xrealloc(void *old, size_t count, size_t size);
RETURNS_NONNULL void *xmemdup(const void *data, size_t size);
RETURNS_NONNULL char *xstrdup(const char *text);
RETURNS_NONNULL char *xstrndup(const char *text, size_t most);
RETURNS_NONNULL char *xasprintf(const char *format, ...) PRINTF(1, 2);
RETURNS_NONNULL char *xvasprintf(const char *format, va_list args) PRINTF(1, 0);

/** A zeroed object. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

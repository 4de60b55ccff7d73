/* Whole reads and writes, which go on after EINTR and short counts. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/** Appends the file to `out`. Refuses one longer than `limit` bytes. */
MUST_USE struct error *file_read(const char *path, size_t limit, struct buffer *out);

/** Waits for room, too, if a program that shares the stream has made it non-blocking. */
MUST_USE struct error *file_write(int fd, struct bytes bytes);

/** The absolute `path`, or its tail if it lies below the current directory. */
const char *file_path_shorten(const char *path);

/* The table that `ptracer list` prints. */
#pragma once

#include "debuginfo/image.h"
#include "model/command.h"

#include <stdio.h>

struct listed_image {
    struct image *image;
    bool is_executable;
};

struct listed_images {
    struct listed_image *items;
    size_t len, cap;
};

/**
 * Prints what the command's patterns, if it has any, and its -L and -Z choose. A pattern that
 * matches nothing is a usage error.
 */
MUST_USE struct error *listing_print(const struct listed_images *images,
                                     const struct command *command, bool names_only, FILE *out);

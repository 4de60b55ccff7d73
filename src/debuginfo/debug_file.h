/*
 * Finding an image's debug information: in the file, by build ID or debug link in the usual places
 * and in `debug_dirs`, and in debuginfod's cache. That happens by itself on first use, and never
 * touches the network. Only the two `fetch` calls do.
 */
#pragma once

#include "debuginfo/image.h"

/**
 * If the user has set up debuginfod and no debug information is at hand, downloads it into the
 * cache, showing progress. It can wait for long: call it only while no target is stopped or being
 * served.
 */
void image_fetch_debug(struct image *image);

/**
 * The same for a program that is not running yet, found as execvp would, and for the libraries that
 * it names. Returns at once if debuginfod is not set up.
 */
void program_fetch_debug(const char *program, const struct image_options *options);

/** Whether it has DWARF that can be used. Loads it, which is slow if it is compressed. */
bool image_has_dwarf(struct image *image);

/** The slow part of loading compressed DWARF, which another thread can do ahead of its first use.
 */
struct unpacking;

/** NULL if nothing is left to unpack. */
struct unpacking *unpacking_new(struct image *image);

/** From any thread, while the image is in use. */
void unpacking_run(struct unpacking *unpacking);

/** Gives the result to the image, and frees the rest. */
void unpacking_finish(struct unpacking *unpacking);

/**
 * For an image with no DWARF, a sentence that says so and what would help, such as the package to
 * install; NULL if it has DWARF. The caller frees it.
 */
char *image_debug_hint(struct image *image);

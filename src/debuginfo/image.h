/* One ELF file: its segments, symbols and relocations. Addresses are the file's own. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "model/address.h"

struct image;

struct image_options {
    VEC(char *) debug_dirs;
};

/**
 * Maps the file behind `fd` and keeps no descriptor. It reads only the headers: the rest is read on
 * first use. `path` is the name that the target knows it by, and `root` the directory under which
 * the target's files are seen ("" or /proc/PID/root). `options` is borrowed, and may be NULL.
 * Refuses what is not a 64-bit ELF file for this machine.
 */
MUST_USE struct error *image_open(int fd, const char *path, const char *root,
                                  const struct image_options *options, struct image **out);

/** The first image of that name in a list like PATH, or at `name` if it has a slash; or NULL. */
struct image *image_open_among(const char *directories, const char *name,
                               const struct image_options *options);

void image_free(struct image *image);
DEFINE_AUTO(image)

/** The libraries that it names, where the loader will probably find them. It owns them. */
struct image *const *image_likely_libraries(struct image *image, size_t *count);

bool image_is_same_file(const struct image *a, const struct image *b);

const char *image_path(const struct image *image);

/** The base name of the path. */
const char *image_name(const struct image *image);

/** Empty if it has none. `where`, if not NULL, receives its address. */
struct bytes image_build_id(const struct image *image, file_addr *where);

bool image_has_section(struct image *image, const char *name);
bool image_is_go(struct image *image);

/** Whether the loader writes addresses into its code. */
bool image_has_text_relocations(const struct image *image);

struct segment {
    file_addr address;
    uint64_t offset, file_size, memory_size;
    bool executable;
};

/** The PT_LOAD segments, in order of address. */
const struct segment *image_segments(const struct image *image, size_t *count);

/** The file's bytes from `address` to the end of its segment; empty if there are none. */
struct bytes image_bytes_at(const struct image *image, file_addr address);

/**
 * The address of a function defined under exactly this symbol name in the file's own tables, or 0.
 * Quick: it builds no index and opens no debug file.
 */
file_addr image_lookup(struct image *image, const char *symbol);

/** The extent of the function or fragment that holds `address`, by symbols or unwind tables. */
bool image_code_extent(struct image *image, file_addr address, struct span *out);

/** A word that the loader fills with the address of a function. */
struct binding {
    file_addr slot;
    const char *symbol; /* with no version; NULL for an IRELATIVE relocation */
    file_addr resolver; /* of an IRELATIVE relocation */
    bool is_call_slot;  /* JUMP_SLOT: it can still point at the lazy binder's stub */
    bool is_import;     /* in the GOT, for a function that this file does not define */
};

/** From JUMP_SLOT, GLOB_DAT, absolute and IRELATIVE relocations, those of static programs too. */
const struct binding *image_bindings(struct image *image, size_t *count);

/** The first binding that imports the symbol, or NULL. */
const struct binding *image_import(struct image *image, const char *symbol);

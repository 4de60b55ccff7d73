/* What the files of this room share. Each part of an image is filled on first use. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "debuginfo/elf.h"
#include "debuginfo/functions.h"

struct symbol {
    struct function function;
    const char *base; /* the symbol less its clone suffix */
    bool is_fragment; /* the `.cold` part of a function */
    bool is_superseded;
    uint32_t file;  /* which source file a local symbol is from */
    uint32_t order; /* in which it was read */
};

struct image {
    char *path, *root;
    const struct image_options *options;
    struct elf *elf;
    struct symbol_table dynamic_symbols, own_symbols;
    VEC(struct segment) segments;
    struct arena arena;

    VEC(struct image *) libraries;
    bool has_libraries;

    VEC(struct binding) bindings;
    bool has_bindings;

    VEC(struct span) frames; /* from .eh_frame, if it has no search table */
    bool has_frames;

    VEC(struct symbol *) symbols; /* in order of address, and then the best name first */
    struct function_list imports;
    struct map unnamed; /* address to struct function */
    bool has_symbols, has_imports;

    struct elf *debug_elf, *mini_elf;
    char *debug_path;    /* of debug_elf */
    char *debug_trouble; /* why a debug file that was found is not used */
    bool has_searched, has_fetched;

    struct map branches;   /* a function's address to an address_list */
    struct map call_slots; /* a slot of the GOT to the global function that it holds */
    bool has_branches;

    struct cfi *cfi;
    struct map places; /* address to the frames there */

    struct elf *unpacked; /* its DWARF, if that was done ahead */
    struct debug *debug;
    bool has_loaded_debug;
};

typedef VEC(file_addr) address_list;

/* debug.c and cfi.c. Both accept NULL. */

void debug_free(struct debug *debug);
void cfi_free(struct cfi *cfi);

/* frames.c */

/** The extent of the unwind table entry that covers `address`. */
bool image_frame_extent(struct image *image, file_addr address, struct span *out);

/* symbols.c */

uint64_t name_identity(const char *base);

void image_load_symbols(struct image *image);

/** Adds those of a debug file that arrived after the others were loaded. */
void image_reload_symbols(struct image *image);

/** The best-named symbol, which can be a fragment, whose code holds `address`; or NULL. */
const struct symbol *symbol_holding(struct image *image, file_addr address);

/** The names of the function that starts at `address`, the best first; none if no symbol does. */
struct symbol *const *symbols_at(struct image *image, file_addr address, size_t *count);

bool image_is_code(const struct image *image, file_addr address);

/* names.c */

struct suffix {
    size_t at; /* the length of the symbol without it */
    bool is_clone, is_part, is_fragment;
};

/** What the compiler has added to a function's symbol, such as ".isra.0" or ".cold". */
struct suffix symbol_suffix(const char *symbol);

bool name_is_mangled(const char *symbol);

/** Whether it is one of Rust's, whose instances differ only in what demangling leaves out. */
bool name_has_hash(const char *symbol);

/** Drops template arguments and ABI tags, in place. */
void name_simplify(char *name);

/** Tells quickly of most symbols that they cannot have a certain name. */
struct name_query {
    const char *name;
    struct bytes word; /* that every mangled form of the name contains */
};

struct name_query name_query(const char *name);
bool name_query_matches(const struct name_query *query, const struct function *function);

/* debug_file.c */

/** The separate debug file, or NULL if there is none or the image needs none. */
const struct elf *image_debug_elf(struct image *image);

/** The symbols in .gnu_debugdata, or NULL. */
const struct elf *image_mini_elf(struct image *image);

/**
 * The file that dwz moved the shared part of `elf`'s DWARF to, or NULL if it is not to be found.
 * `path` is that of `elf`.
 */
struct elf *image_supplement(struct image *image, const struct elf *elf, const char *path);

bool elf_has_dwarf(const struct elf *elf);

/** Takes the file as the image's debug file if it belongs to the image. */
bool image_try_debug_file(struct image *image, const char *path);

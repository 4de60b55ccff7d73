/*
 * The functions of an image, for a spec to choose from. Symbols come from the file, from its
 * separate debug file and from MiniDebugInfo. Everything returned is borrowed from the image, and
 * one `struct function` keeps its address for the image's life. An image serves one thread at a
 * time.
 */
#pragma once

#include "debuginfo/image.h"

enum function_kind {
    FUNCTION_PLAIN,
    FUNCTION_IFUNC,   /* `address` is the resolver's */
    FUNCTION_IMPORT,  /* a library function that the image calls; it has no address here */
    FUNCTION_INLINED, /* one inlined copy; `address` is where it begins */
};

enum name_style {
    NAME_SIMPLE, /* ns::Class::method: no parameters, template arguments or clone suffix */
    NAME_FULL,   /* ns::Class<int>::method(char const*) const */
    NAME_RAW,    /* the symbol, less its version and clone suffix */
    NAME_STYLES,
};

/** One body of code under one name. Aliases are separate functions with one address. */
struct function {
    struct image *image;
    enum function_kind kind;
    file_addr address;
    uint64_t size;      /* of the code; 0 if unknown */
    const char *symbol; /* with its clone suffix and no version; NULL if it has none */
    uint64_t identity;  /* equal for the clones and parts of one source function; never 0 */
    bool is_part;       /* the `.part` of a function that was split */
    bool is_clone;      /* the compiler was free to change its parameters; parts too */
    bool is_local;      /* no other object file could call it */
    bool is_weak;

    /* Private to this room. */
    const char *names[NAME_STYLES];
};

/** Results are appended. Release it with vec_free. */
struct function_list {
    const struct function **items;
    size_t len, cap;
};

/** Demangles on first use. A function with no symbol is called by its address, as "0x1a2b". */
const char *function_name(const struct function *function, enum name_style style);

/**
 * The plain and IFUNC functions that have exactly this name, in any style or as a symbol:
 * overloads, instances, clones and parts. Of a name with several versions, each body appears once.
 * It demangles only likely symbols, and reads no DWARF.
 */
void functions_named(struct image *image, const char *name, struct function_list *out);

/**
 * Every plain and IFUNC function, in order of address, the best name for an address first and then
 * its aliases. To show the name that was asked for, take the first match at each address. Fragments
 * such as `.cold` are left out.
 */
void functions_all(struct image *image, struct function_list *out);

/** The library functions that the image calls, each once; only those called `name`, unless NULL. */
void functions_imported(struct image *image, const char *name, struct function_list *out);

/**
 * The inlined copies of the functions with this name, or of all if `name` is NULL. It loads the
 * image's DWARF, and for a name reads only the units that mention it.
 */
void functions_inlined(struct image *image, const char *name, struct function_list *out);

/**
 * The function that starts at `address`, whether or not it has a symbol. A usage error if that is
 * not code, or is known to be the middle of a function.
 */
MUST_USE struct error *function_at(struct image *image, file_addr address,
                                   const struct function **out);

/** The function whose code, or `.cold` fragment, holds `address`, under its best name; or NULL. */
const struct function *function_holding(struct image *image, file_addr address);

/**
 * The name of another function that an optimiser has given the same code, so that their calls
 * cannot be told apart; or NULL. It uses the image's DWARF only if that is already loaded.
 */
const char *function_merged_with(const struct function *function);

/** Whether this is an inlined copy in code that an optimiser could rearrange. */
bool function_is_optimised_copy(const struct function *function);

typedef void branch_found(void *context, file_addr from, file_addr target, bool is_slot);
typedef void branch_finder(struct bytes code, file_addr pc, branch_found *found, void *context);

/** Where the image may call or jump to a function. `finder` runs once over all the code. */
const file_addr *function_branches(const struct function *function, branch_finder *finder,
                                   size_t *count);

/** After function_branches: the function in the slot of the GOT at `target`, or else `target`. */
file_addr image_branch_target(const struct image *image, file_addr target);

struct source_position {
    const char *file; /* NULL if unknown */
    uint32_t line;
};

/** Where it is declared. It loads the image's DWARF. */
struct source_position function_position(const struct function *function);

enum {
    SUGGESTIONS_MAX = 3
};

/** Names like one that was not found, the nearest first. Zeroed is empty; it owns nothing. */
struct suggestions {
    const char *names[SUGGESTIONS_MAX];
    unsigned distances[SUGGESTIONS_MAX];
    size_t len;
};

/** Improves `out` with this image's names. Call it for each image that was searched. */
void functions_suggest(struct image *image, const char *name, struct suggestions *out);

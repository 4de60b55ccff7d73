/*
 * What the source declares: prototypes, variables and types, from DWARF or built in. Types and
 * names are borrowed from their image. All of it loads the DWARF of the images that it looks in.
 */
#pragma once

#include "debuginfo/functions.h"
#include "model/ctype.h"
#include "model/location.h"

enum language {
    LANGUAGE_C, /* and C++ */
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_OTHER,
};

/** How DWARF states a location, which decides how far it can be trusted at an entry. */
enum tracking {
    TRACKING_NONE,     /* it has no location anywhere */
    TRACKING_CONSTANT, /* the compiler knows the value */
    TRACKING_FIXED,    /* one location for the whole function */
    TRACKING_LISTED,   /* a location for each range of code */
};

struct parameter {
    const char *name; /* NULL if it has none */
    const struct ctype *type;
    const struct ctype *shown_as; /* a more telling type for the same bytes, or NULL */
    enum tracking tracking;
    struct location location;   /* at the function's first instruction */
    struct location later_slot; /* on the stack, where gcc has parts of a struct further on */
    bool may_be_assigned; /* that may be where it is after a first statement that needed no code */
};

struct prototype {
    struct parameter *parameters;
    size_t count;
    const struct ctype *result, *result_shown_as;
    bool is_variadic;
    enum language language;

    /* The rest is known only if DWARF describes this very code. */
    bool has_locations;
    bool is_optimised; /* or may be */
    bool has_own_convention;
    bool has_dropped_nothing; /* LLVM would have said so if it had */
    unsigned llvm_version;    /* 0 for another compiler */
};

struct images {
    struct image *const *items;
    size_t len;
};

/** False if it has none. An import's may come from `others`. The parameters go in `arena`. */
bool function_prototype(const struct function *function, struct images others, struct arena *arena,
                        struct prototype *out);

/** The declaration as the source would spell it, or NULL. The caller frees it. */
char *function_declaration(const struct function *function, enum name_style style);

bool function_is_go(const struct function *function);

/** What a pointer points to. A struct that was only declared there is looked for in the image. */
const struct ctype *ctype_target(const struct ctype *pointer);

/** `name` is as in a cast. The function's own unit comes first; `near` may be NULL. */
const struct ctype *type_named(struct image *image, const struct function *near, const char *name);

/** One of C's own types or a standard name for one, with no DWARF needed. */
const struct ctype *type_built_in(const char *name);

enum storage {
    STORAGE_ADDRESS,
    STORAGE_SLOT,          /* its address is the word at `address` */
    STORAGE_THREAD,        /* `address` is an offset in the image's thread-local block */
    STORAGE_THREAD_SLOT,   /* the word at `address` is its offset from the thread pointer */
    STORAGE_THREAD_MODULE, /* the word at `address` numbers the module whose block holds it */
    STORAGE_CONSTANT,      /* `location`, which is also how one that is optimised out is given */
};

struct variable {
    const struct ctype *type; /* NULL if only a symbol is known */
    uint64_t size;
    enum storage storage;
    struct image *image;
    file_addr address;
    uint64_t block_offset; /* STORAGE_THREAD_MODULE: where in the block, unless... */
    bool has_offset_slot;  /* ...that is in the word after the module's number */
    struct location location;
    bool is_ambiguous; /* several source files have one of their own */
};

/** Looks in the function, in its unit, in its image and then in `others`. */
bool variable_named(const struct function *near, struct images others, const char *name,
                    struct arena *arena, struct variable *out);

/** Whether glibc's loader gives each thread of `executable` a block for `library` from its start.
 */
bool image_has_early_block(struct image *executable, const struct image *library);

/** The size and alignment of an executable's thread-local block. False for a library. */
bool image_thread_block(const struct image *image, uint64_t *size, uint64_t *alignment);

/* What the parts of the plan compiler share. */
#pragma once

#include "capture/compile.h"
#include "capture/placement.h"

enum {
    ELEMENTS_MAX = 64,      /* shown of one array */
    SHAPES_MAX = 1024,      /* numbers and strings in one item */
    RAW_SIZE_MAX = 1 << 26, /* read at one end of a call */
};

/** That a Rust enum holds one of its variants, and so do the enums on the way to it. */
struct premise {
    const struct ctype *type;
    size_t variant;
    struct slice tag;
    const struct premise *outer;
};

/** One phase, while it grows. */
struct draft {
    VEC(struct read) reads;
    VEC(struct field) fields;
    VEC(struct shape) shapes;
    uint32_t raw_size;
    const struct premise *premise; /* reads of memory that are added now happen only if it holds */
};

struct builder {
    const struct plan_request *request;
    struct plan *plan;
    struct arena scratch;
    struct draft entry, exit;
    struct draft *draft;  /* the one that items go to now */
    bool is_in_condition; /* the item that is being added was written there */
    VEC(struct link) links;
    uint32_t string_size;

    bool has_prototype;
    struct prototype prototype;
    struct placement placement;
};

/** Bytes that a read will get, or the reason why none can. */
struct fetched {
    struct slice slice;
    enum value_status status;
};

/** A value, or a part of one, that has not been read yet. */
struct operand {
    const struct ctype *type; /* NULL for a word of which nothing is known */
    bool is_float;            /* such a word, from where floats are kept */
    enum {
        OPERAND_LOCATED, /* `offset` bytes into `location` */
        OPERAND_MEMORY,  /* at `offset` from the address in `base` */
        OPERAND_READ,    /* `offset` bytes into `base` */
    } kind;
    int64_t offset;
    struct location location;
    bool is_from_entry; /* the location holds at the entry, whichever phase reads it */
    struct fetched base;
    uint8_t bit_offset;
    uint32_t bit_size;
};

/* reads.c. Each adds to the current draft, or finds the same read there. */

/** It is missing with VALUE_TOO_LARGE if the draft is full. These pass on an operand's status. */
struct fetched read_add(struct builder *builder, struct read read);
struct fetched read_constant(struct builder *builder, uint64_t number);
struct fetched read_compute(struct builder *builder, struct fetched a, enum operation operation,
                            struct fetched b);
struct fetched read_link(struct builder *builder, struct link link);

/** `how` has the kind, offset and size of a read of memory. */
struct fetched read_memory(struct builder *builder, struct fetched address, struct read how);

/** What is in memory at `address`. */
static inline struct operand operand_at(struct fetched address, const struct ctype *type)
{
    return (struct operand){.type = type, .kind = OPERAND_MEMORY, .base = address};
}

/** `is_from_entry`: a return gets what the location held at the entry. */
struct operand operand_located(struct builder *builder, struct location location,
                               const struct ctype *type, bool is_from_entry);

/** Reads nothing, and checks no bounds. */
struct operand operand_part(struct operand whole, int64_t offset, const struct ctype *type);

/** Its first `size` bytes. */
struct fetched operand_fetch(struct builder *builder, const struct operand *operand, uint64_t size);

/** An integer or a pointer, of at most a word. */
struct fetched operand_number(struct builder *builder, const struct operand *operand);

/* variants.c */

/** The number that tells the variants of a Rust enum apart; no bytes if it has only one. */
struct fetched variant_tag(struct builder *builder, const struct operand *whole);

/** Adds to the draft's premise. */
void premise_add(struct builder *builder, const struct ctype *type, size_t variant,
                 struct slice tag);

/** A word of ones if the draft's premise holds, and else 0. There must be one. */
struct fetched premise_mask(struct builder *builder);

/* roots.c */

/** An argument, the result, errno or a name. `item` can give an untyped one a size and a class. */
MUST_USE struct error *root_evaluate(struct builder *builder, const struct term *term,
                                     const struct item *item, struct operand *out);

/** `by_name` gives it the more telling type that a built-in prototype may have. */
struct operand root_parameter(struct builder *builder, size_t index, bool by_name);

/** The name that the parameter's field has, which no other parameter's has. */
const char *parameter_key(struct builder *builder, size_t index);

/** A program that is being launched has not loaded its libraries when its specs are compiled. */
struct images libraries_to_come(const struct plan_request *request);

/* terms.c */

/** A usage error if the term cannot apply to this function. `item` is the one that holds it. */
MUST_USE struct error *term_evaluate(struct builder *builder, const struct term *term,
                                     const struct item *item, struct operand *out);
struct operand operand_member(struct builder *builder, struct operand whole,
                              const struct member *member);

/** What a pointer or a reference points to. */
struct operand operand_follow(struct builder *builder, const struct operand *pointer);

/** What a reference refers to; anything else as it is. */
struct operand operand_settle(struct builder *builder, struct operand operand);

/** The members that can be named, those of bases and anonymous members too. */
void ctype_member_names(const struct ctype *type, struct name_list *out);

/** "a, b and c", cut short if there are many. Frees the names. The caller frees the result. */
char *name_list_join(struct name_list *names);

/* shapes.c and formats.c */

struct shaped {
    const struct type *type;
    struct shape shape;
};

/** The value as its type has it. An automatic argument shows a large referent by address. */
struct shaped shape_declared(struct builder *builder, struct operand operand, bool is_automatic);

/** For a value that has no type of its own to show. */
struct shaped shape_unavailable(struct builder *builder, enum value_status why);

/** The operand's bytes or bits, widened or narrowed to `type`. */
struct shaped shape_number(struct builder *builder, const struct operand *operand,
                           struct type type);

/** The C string at `offset` from `address`. */
struct shaped shape_string(struct builder *builder, struct fetched address, int64_t offset);

/** An array of char, up to a zero byte or its end. */
struct shaped shape_characters(struct builder *builder, const struct operand *array);

/** At most `most` bytes at `address`. `kind` is TYPE_STRING or TYPE_BYTES. */
struct shaped shape_counted(struct builder *builder, enum type_kind kind, struct operand at,
                            struct fetched count, uint32_t most);

/** Evaluates the item and applies its format. A usage error if either cannot apply. */
MUST_USE struct error *shape_item(struct builder *builder, const struct item *item,
                                  struct shaped *out);

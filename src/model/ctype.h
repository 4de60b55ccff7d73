/*
 * A type as the target's source declares it, with its layout. Typedefs and qualifiers are gone,
 * but for what they do to the way it is passed.
 * Plans are compiled from these; what a trace keeps is the simpler `struct type`.
 */
#pragma once

#include "model/type.h"

enum ctype_kind {
    CTYPE_VOID,
    CTYPE_OPAQUE, /* only declared, or of a kind that is not decoded */
    CTYPE_INTEGER,
    CTYPE_BOOL,
    CTYPE_ENUM,
    CTYPE_FLOAT,
    CTYPE_COMPLEX, /* two of `target` */
    CTYPE_POINTER,
    CTYPE_ARRAY,
    CTYPE_STRUCT,
};

enum pointee {
    POINTEE_DATA,
    POINTEE_TEXT,
    POINTEE_CODE,
};

/** Library types that are shown for what they mean. */
enum idiom {
    IDIOM_NONE,
    IDIOM_TEXT,       /* a pointer to characters, and their number */
    IDIOM_SLICE,      /* a pointer to elements, and their number */
    IDIOM_RANGE,      /* pointers to the first element and past the last */
    IDIOM_SHORT_TEXT, /* libc++'s string, which has a second layout for short text */
};

struct member {
    const char *name; /* NULL for an anonymous struct or union */
    const struct ctype *type;
    uint64_t bit_offset;
    uint32_t bit_size;   /* 0 unless it is a bit field */
    int32_t offset_slot; /* a virtual base: where in the vtable its offset is; else 0 */
    bool is_base;
    bool is_artificial; /* the pointer to the vtable */
};

/**
 * How a Rust enum that holds data tells its variants apart. They are the members of its type: each
 * is a struct that lies over the whole. The tag may be spare values of a field of one of them.
 */
struct variants {
    struct member tag;      /* its type is NULL if there is only one variant */
    const uint64_t *values; /* for each variant, the tag's bits, not sign-extended */
    bool has_default;       /* the last variant has no value: it stands for all others */
    bool has_dead_data;     /* one that cannot exist, and is left out, takes room all the same */
};

struct ctype {
    enum ctype_kind kind;
    const char *name; /* for messages */
    uint64_t size, alignment;
    uint64_t typedef_alignment; /* what a typedef of it asks for instead, or 0 */

    bool is_signed, is_character, is_flags;
    enum type_display display; /* of an integer that is not a character */
    bool is_extended;          /* a float in the x87 format */
    bool has_unknown_width;    /* an integer whose upper bits may be padding */
    bool is_reference;
    bool is_atomic;
    bool is_vector; /* an array that the processor has registers for */
    bool is_union;
    bool may_be_packed; /* nothing in its layout shows that it needs all of `alignment` */
    bool is_immovable;  /* a C++ class that cannot be copied bit by bit */
    bool may_be_immovable;
    bool is_uninhabited;   /* a Rust type that has no values */
    unsigned rust_version; /* of an aggregate: the N of the rustc 1.N that laid it out, or 0 */

    enum pointee pointee;
    const struct ctype *target; /* the element; for a pointer or a slice, see ctype_target */
    uint64_t count;             /* of elements, members or enumerators */
    const struct member *members;
    const struct variants *variants; /* of a struct that is a Rust enum; else NULL */
    const struct enumerator *enumerators;

    enum idiom idiom;
    uint32_t data_offset, length_offset;

    struct ctype_origin *origin; /* private to debuginfo */
};

/*
 * The type of a recorded value: all that a reader needs to decode and show it. It is a finite tree,
 * since a pointer is a leaf. Where a value lay in the target is the capture plan's business.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Stored in traces: append only. */
enum type_kind {
    TYPE_SIGNED,   /* 1, 2, 4, 8 or 16 bytes */
    TYPE_UNSIGNED, /* likewise */
    TYPE_BOOL,
    TYPE_ENUM,     /* shown as its enumerator, or as a number if it has none */
    TYPE_FLAGS,    /* shown as enumerators joined by '|' */
    TYPE_FLOAT,    /* IEEE 754: 2, 4, 8 or 16 bytes; 10 is the x87 extended format */
    TYPE_POINTER,  /* 8 bytes */
    TYPE_FUNCTION, /* a code pointer and the name found there, which may be empty */
    TYPE_STRING,
    TYPE_BYTES,
    TYPE_STRUCT, /* also unions, classes and complex numbers */
    TYPE_ARRAY,  /* also slices: each value carries its own count */
};

/* How text views show a number; JSON ignores it. Stored in traces: append only. */
enum type_display {
    DISPLAY_DECIMAL,
    DISPLAY_HEX,
    DISPLAY_OCTAL,
    DISPLAY_CHAR,
    DISPLAY_AUTO, /* a word of unknown meaning: decimal when small, hex when like an address */
    DISPLAY_ERRNO,
};

enum {
    TYPE_MAX_DEPTH = 16
};

struct type_member {
    const char *name;
    const struct type *type;
};

struct enumerator {
    const char *name;
    uint64_t value; /* sign-extended if the type is signed */
    uint64_t mask;  /* TYPE_FLAGS: it applies when (number & mask) == value */
};

struct type {
    enum type_kind kind;
    enum type_display display;
    uint32_t size;  /* of a number or pointer, in bytes; else 0 */
    bool is_signed; /* TYPE_ENUM */
    size_t count;   /* of members or enumerators */
    const struct type_member *members;
    const struct enumerator *enumerators;
    const struct type *element; /* TYPE_ARRAY */
};

#define TYPE_VARIANT_KEY "<variant>"

/**
 * Whether it is a Rust enum that holds data. That is a struct whose first member is an enum that
 * numbers the others from 0. The one that it names is the variant in use, and the rest are null.
 */
static inline bool type_has_variants(const struct type *type)
{
    return type->kind == TYPE_STRUCT && type->count && type->members[0].type->kind == TYPE_ENUM &&
           strcmp(type->members[0].name, TYPE_VARIANT_KEY) == 0;
}

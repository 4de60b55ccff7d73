/* An item of a spec, such as `req->path` or `arg2/b:arg3`, as the parser leaves it. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    ITEM_MAX_DEPTH = 32,    /* operators in one item */
    ITEM_MAX_LENGTH = 1024, /* of its text */
    ITEM_MAX_ARGUMENT = 128,
};

enum term_kind {
    TERM_ARG,    /* arg`number` */
    TERM_FPARG,  /* fparg`number` */
    TERM_RETVAL, /* retval */
    TERM_ERRNO,  /* errno */
    TERM_NAME,   /* `name`: a parameter or a global */
    TERM_MEMBER, /* operand.`name` */
    TERM_ARROW,  /* operand->`name` */
    TERM_INDEX,  /* operand[`number`] */
    TERM_DEREF,  /* *operand */
    TERM_WORD,   /* *(operand+`number`): the word at a byte offset, whatever the type */
    TERM_OFFSET, /* operand+`number`: an address, moved by bytes */
    TERM_CAST,   /* (`name` and `number` stars)operand */
};

struct term {
    enum term_kind kind;
    int64_t number;
    char *name;
    struct term *operand; /* NULL for the first five kinds */

    /* An explicit place, for an argument or the return value. At most one of these is set. */
    char *register_name; /* as typed: only arch/ knows the names */
    bool on_stack;
    uint32_t stack_word; /* 0 is the return address, 1 the first word of the arguments */
};

/* Each is the letter that asks for it. */
enum item_format {
    FORMAT_DECLARED = 0, /* none was given */
    FORMAT_AUTO = 'd',
    FORMAT_SIGNED = 'i',
    FORMAT_UNSIGNED = 'u',
    FORMAT_HEX = 'x',
    FORMAT_OCTAL = 'o',
    FORMAT_STRING = 's',
    FORMAT_CHAR = 'c',
    FORMAT_FLOAT = 'f',
    FORMAT_STD_STRING = 'S',
    FORMAT_POINTER = 'p',
    FORMAT_BYTES = 'b',
};

struct item {
    char *text; /* as typed */
    char *key;  /* as typed, less its format and place */
    struct term *term;
    enum item_format format;
    unsigned bits; /* 0 if not given */

    /* FORMAT_BYTES: how many, from `length_item` unless that is NULL. */
    uint64_t length;
    struct item *length_item;
};

/** Borrowed items, in order. */
struct items {
    const struct item *const *items;
    size_t len;
};

void item_free(struct item *item);
DEFINE_AUTO(item)

/** The argument, name, `retval` or `errno` that the term starts from. */
const struct term *term_root(const struct term *term);

/** Whether it, or its length, uses `retval`, and so can be read only at a return. */
bool item_needs_return(const struct item *item);

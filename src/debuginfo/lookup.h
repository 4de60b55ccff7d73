/* Finding DWARF entries by name. */
#pragma once

#include "debuginfo/debug.h"

enum category {
    CATEGORY_NONE,
    CATEGORY_TAGGED, /* a struct, class, union or enum that is defined */
    CATEGORY_TYPEDEF,
    CATEGORY_VARIABLE, /* that has storage or a value */
    CATEGORY_DECLARED_VARIABLE,
    CATEGORY_FUNCTION, /* by its symbol, as is the next */
    CATEGORY_DECLARED_FUNCTION,
};

/** The `addr` of the entry is NULL if none was found. */
struct named {
    Dwarf_Die die;
    bool is_ambiguous;  /* several source files have a static variable of that name */
    struct named *next; /* another unit's definition of a tagged type */
};

/** In the unit of the function entry `near`, where a name needs no namespace. */
struct named lookup_beside(struct debug *debug, Dwarf_Die *near, enum category category,
                           const char *name);

/** The same for a function, which may be NULL or have no entry. */
struct named lookup_near(const struct function *near, enum category category, const char *name);

/** By its full name. The first use indexes every unit. */
struct named lookup_anywhere(struct debug *debug, enum category category, const char *name);

/* What the files that convert DWARF's types share. */
#pragma once

#include "debuginfo/debug.h"

#define TYPE_SIZE_MAX (UINT64_C(1) << 40)

/** One type while it is converted. It stays opaque unless it is understood. */
struct draft {
    struct debug *debug;
    Dwarf_Die *entry;
    struct ctype *type;
    int depth;
};

/* types.c */

/** The type of a member or an element, which counts towards the limits of the whole. */
const struct ctype *part_type(const struct draft *draft, Dwarf_Die *die);

/* structs.c */

void struct_convert(const struct draft *draft, int tag);

/** False if its place is not understood. */
bool member_read(const struct draft *draft, Dwarf_Die *die, struct member *member);

/* variants.c */

/** For a struct that holds nothing but `part`, a DW_TAG_variant_part. */
void variants_convert(const struct draft *draft, Dwarf_Die *part);

/* An image's DWARF, for the files of this room that read it. */
#pragma once

#include "debuginfo/private.h"
#include "debuginfo/prototype.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    WORD = sizeof(uint64_t),
    NESTING_MAX = 128, /* of entries, of types, and of references from one entry to the next */
};

/** A file that libdw has open. */
struct dwarf_file {
    struct elf *unpacked; /* if its sections were compressed */
    const struct elf *view;
    Elf *elf;
    Dwarf *dwarf;
};

struct code_range {
    file_addr start, end;
    Dwarf_Die die;
};
typedef VEC(struct code_range) code_ranges;

struct unit {
    Dwarf_Die die;
    enum language language;
    bool is_plain_c, is_assembly, is_gcc, is_optimised;
    bool is_from_link; /* gcc made its code at link time, from many source files */
    unsigned llvm_version, version;
    unsigned rust_version; /* the N of rustc 1.N, or 0 */
    code_ranges functions; /* sorted */
    bool has_views;        /* gcc's, in location lists; known once it is indexed */
    bool is_indexed, is_broken;
};

struct debug {
    struct image *image;
    struct dwarf_file main, supplement;
    struct elf *supplement_elf;
    code_ranges ranges; /* of the units, sorted */
    bool has_shared_units;
    unsigned warnings;

    struct map units;  /* Dwarf_CU * to struct unit */
    struct map scopes; /* an entry's address to the struct scope that it is in */
    struct map types;  /* an entry's address to its struct ctype */
    struct map names;  /* of types, variables and declared functions, from all units */
    bool has_names;
    struct map copies;         /* an entry's address to its struct inlined_copy */
    struct map copies_by_name; /* a name's hash to a struct function_list */
};

struct inlined_copy {
    struct function function;
    Dwarf_Die die, outer; /* `outer` is the function whose code it is in */
};

/** The entry of the function that has the frame: `own`, unless that is an inlined copy's. */
static inline Dwarf_Die function_frame_entry(const struct function *function, const Dwarf_Die *own)
{
    return function->kind == FUNCTION_INLINED ? ((const struct inlined_copy *)function)->outer
                                              : *own;
}

static inline uint64_t die_key(const Dwarf_Die *die)
{
    return (uintptr_t)die->addr;
}

/** Visits the children of `parent` as `Dwarf_Die child`. */
#define die_foreach(child, parent)                                                     \
    for (Dwarf_Die child, *child##_more = dwarf_child(parent, &child) ? NULL : &child; \
         child##_more; child##_more = dwarf_siblingof(&child, &child) ? NULL : &child)

/* sections.c */

/** Appends the contents of a section such as ".debug_str" if it is compressed, and returns them. */
struct bytes section_unpack(const struct elf *elf, const char *name, struct buffer *storage);

/** `path` lets libdw find .dwo files beside it. */
MUST_USE struct error *dwarf_file_open(const struct elf *elf, const char *path,
                                       struct dwarf_file *out);
void dwarf_file_close(struct dwarf_file *file);

/* debug.c */

/** Loads it on first use. NULL if there is none that can be used. */
struct debug *image_debug(struct image *image);

/** The file that has the image's DWARF, or NULL. */
const struct elf *image_dwarf_elf(struct image *image);

/** The unit that an entry is in. */
struct unit *debug_unit(struct debug *debug, Dwarf_Die *die);

/** The same for a unit's own entry, but if that is a skeleton, the unit in the .dwo file. */
struct unit *debug_whole_unit(struct debug *debug, Dwarf_Die *die);

/** The units in turn, starting with `*cursor` NULL; NULL after the last. */
struct unit *debug_next_unit(struct debug *debug, Dwarf_CU **cursor);

/** The unit whose code holds `address`, or NULL. */
struct unit *debug_unit_at(struct debug *debug, file_addr address);

/** Says that the entry's unit is damaged, unless that has been said. */
void debug_warn(struct debug *debug, Dwarf_Die *die);

/** Appends the entry's ranges of code, but for those that the linker dropped. */
void ranges_add(const struct debug *debug, code_ranges *ranges, Dwarf_Die *die);
void ranges_sort(code_ranges *ranges);

/** The last that starts at or before `address`, if it holds that; else NULL. */
struct code_range *ranges_find(const code_ranges *ranges, file_addr address);

/** The one before `range`, if that starts at the same address; else NULL. */
struct code_range *ranges_twin(const code_ranges *ranges, struct code_range *range);

/* entries.c. Attributes are also taken from the entries that an entry completes. */

bool die_flag(Dwarf_Die *die, int attribute);
uint64_t die_number(Dwarf_Die *die, int attribute, uint64_t otherwise);

/** A number of up to 128 bits, in any form. Only with `is_signed` is a short one's sign extended.
 */
bool attribute_constant(Dwarf_Attribute *attribute, bool is_signed, __int128 *out);

const char *die_string(Dwarf_Die *die, int attribute);
bool die_reference(Dwarf_Die *die, int attribute, Dwarf_Die *out);

/** The symbol of a function's entry, or NULL. */
const char *die_symbol(Dwarf_Die *die);

/** The entry that this one is an instance of, or itself. */
Dwarf_Die die_origin(Dwarf_Die *die);

/** A file that an attribute such as DW_AT_decl_file names, or NULL. */
const char *die_file(struct debug *debug, Dwarf_Die *die, int attribute);

/** Makes a path from a line table absolute, if its unit allows. */
const char *unit_path(struct debug *debug, struct unit *unit, const char *path);

/** Appends the name with its namespaces and classes. False, with nothing added, if it has none. */
bool die_put_name(struct debug *debug, Dwarf_Die *die, struct buffer *out);

struct walker {
    /** Returns whether to go into the entry's children. `parents[0]` is the unit. */
    bool (*visit)(void *context, Dwarf_Die *die, Dwarf_Die *parents, size_t depth);
    void *context;
};

/** False, after a warning, if the unit is damaged. */
bool unit_walk(struct debug *debug, struct unit *unit, struct walker walker);

/** The function entry whose code holds `address`. */
bool debug_function_at(struct debug *debug, file_addr address, Dwarf_Die *out);

/** Offers the function entries that start at `address`, in every unit, until `take` accepts one. */
void debug_find_starting(struct debug *debug, file_addr address,
                         bool (*take)(void *context, Dwarf_Die *entry), void *context);

/** The entry that describes this very code. */
bool function_entry(const struct function *function, struct debug **debug, Dwarf_Die *out);

/* merged.c */

/**
 * Whether `entry`, which describes the function's code, is that of another function that it was
 * merged with. If so, `own` gets its own definition, or an `addr` of NULL.
 */
bool function_has_borrowed_entry(const struct function *function, struct debug *debug,
                                 Dwarf_Die *entry, Dwarf_Die *own);

/* types.c */

struct ctype_origin {
    struct debug *debug;
    Dwarf_Die target; /* of a pointer or a slice; its `addr` is NULL for void */
    uint64_t weight;  /* members, counting those of members */
    unsigned depth;
};

/** The type in the entry's DW_AT_type; void if it has none. Never NULL. */
const struct ctype *die_type(struct debug *debug, Dwarf_Die *die);

/** The type that the entry describes. Never NULL. */
const struct ctype *type_of_entry(struct debug *debug, Dwarf_Die *entry);

/** Looks through typedefs and qualifiers. False for void. */
bool type_peel(Dwarf_Die *entry);

/* classes.c */

/** Recognises strings and slices. It fills in one that DWARF only declares. */
void type_find_idiom(struct debug *debug, Dwarf_Die *entry, struct ctype *type);

/** Whether C++ passes the class by address. Its members must be known. */
bool class_is_immovable(Dwarf_Die *entry, const struct ctype *type);

/** Whether DWARF leaves that open. */
bool class_may_be_immovable(Dwarf_Die *entry, const struct ctype *type);

/* spell.c */

/** Appends a declaration of `name`, which may be "", as the type in the entry's DW_AT_type. */
void spell_declaration(struct debug *debug, Dwarf_Die *die, const char *name, struct buffer *out);

/** Appends the name of the type that the entry describes. */
void spell_type(struct debug *debug, Dwarf_Die *entry, struct buffer *out);

/* definitions.c */

/** The definition of a struct that is only declared at `declaration`, unless that is in doubt. */
bool debug_definition(struct debug *debug, Dwarf_Die *declaration, Dwarf_Die *out);

/* expression.c */

/** What an expression's registers and frame base mean. */
struct expression_context {
    struct arena *arena;
    Dwarf_Attribute *attribute;                       /* that it came from, or NULL */
    const struct formula *frame_base, *frame_address; /* NULL if unknown */
    bool is_at_entry;

    /* If `has_anchor`, the frame's address is `anchor_offset` from this register. */
    bool has_anchor;
    int64_t anchor, anchor_offset;
};

/** The word that the expression leaves, or that is in the register it names. NULL if unknown. */
const struct formula *expression_formula(const struct expression_context *context,
                                         const Dwarf_Op *ops, size_t count);

/** The pieces of a value of `size` bytes that it can be compiled for; the others are missing. */
struct location expression_location(const struct expression_context *context, const Dwarf_Op *ops,
                                    size_t count, uint64_t size);

/** Whether the formula is a register plus a constant. */
bool formula_is_relative(const struct formula *formula, int64_t *reg, int64_t *offset);

/* cfi.c */

/** The frame's address at `pc`, or NULL. `end`, unless NULL, gets where that stops being true. */
const struct formula *image_frame_address(struct image *image, file_addr pc, struct arena *arena,
                                          file_addr *end);

/* locate.c */

/** Fills in where a parameter is, from its entry among those of `owner`. Its type must be set. */
void parameter_locate(struct debug *debug, const struct function *function, Dwarf_Die *owner,
                      Dwarf_Die *entry, struct arena *arena, struct parameter *parameter);

/** From DW_AT_const_value. */
struct location constant_location(Dwarf_Attribute *attribute, uint64_t size, struct arena *arena);

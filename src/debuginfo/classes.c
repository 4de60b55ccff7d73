/* What C++ and Rust add to structs: how they are passed, and which are strings and slices. */
#include "debuginfo/debug.h"

#include <fnmatch.h>

/** How many parameters the method has if the first is a reference to its own class; else 0. */
static size_t takes_own_class(Dwarf_Die *method, Dwarf_Die *class, int *reference_tag)
{
    size_t count = 0;
    bool takes = false;
    die_foreach(child, method) {
        Dwarf_Die type;
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || die_flag(&child, DW_AT_artificial) ||
            count++ || !die_reference(&child, DW_AT_type, &type) || !type_peel(&type))
            continue;
        *reference_tag = dwarf_tag(&type);
        takes = (*reference_tag == DW_TAG_reference_type ||
                 *reference_tag == DW_TAG_rvalue_reference_type) &&
                die_reference(&type, DW_AT_type, &type) && type_peel(&type) &&
                type.addr == class->addr;
    }
    return takes ? count : 0;
}

static bool is_constructor(Dwarf_Die *method, Dwarf_Die *class)
{
    const char *own = dwarf_diename(class) ?: "";
    const char *name = dwarf_tag(method) == DW_TAG_subprogram ? dwarf_diename(method) : NULL;
    size_t len = strcspn(own, "<");
    return name && strncmp(name, own, len) == 0 && !name[len];
}

/* T(const T &, int) is a copy constructor if the int has a default, which gcc does not record. */
bool class_may_be_immovable(Dwarf_Die *entry, const struct ctype *type)
{
    if (dwarf_hasattr(entry, DW_AT_calling_convention))
        return false;
    for (size_t i = 0; i < type->count; i++)
        if (type->members[i].type->may_be_immovable)
            return true;
    int reference;
    die_foreach(child, entry)
        if (is_constructor(&child, entry) && takes_own_class(&child, entry, &reference) > 1)
            return true;
    return false;
}

/* clang states this. For gcc it follows from the destructor and the copy and move constructors. */
bool class_is_immovable(Dwarf_Die *entry, const struct ctype *type)
{
    uint64_t stated = die_number(entry, DW_AT_calling_convention, 0);
    if (stated == DW_CC_pass_by_reference || stated == DW_CC_pass_by_value)
        return stated == DW_CC_pass_by_reference;
    for (size_t i = 0; i < type->count; i++)
        if (type->members[i].type->is_immovable || type->members[i].is_artificial ||
            type->members[i].offset_slot)
            return true;
    bool has_deleted = false, has_usable = false;
    die_foreach(child, entry) {
        const char *name = dwarf_tag(&child) == DW_TAG_subprogram ? dwarf_diename(&child) : NULL;
        if (!name || die_flag(&child, DW_AT_artificial))
            continue;
        int reference;
        bool is_deleted = die_flag(&child, DW_AT_deleted);
        bool is_written =
            !is_deleted && die_number(&child, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class;
        bool copies =
            is_constructor(&child, entry) && takes_own_class(&child, entry, &reference) == 1;
        if (is_written && (copies || name[0] == '~'))
            return true;
        has_usable |= copies && !is_deleted;
        /* Declaring a move assignment deletes the copy constructor. */
        has_deleted |= copies || (strcmp(name, "operator=") == 0 &&
                                  takes_own_class(&child, entry, &reference) &&
                                  reference == DW_TAG_rvalue_reference_type);
    }
    return has_deleted && !has_usable;
}

static void find_library_string(const char *name, struct ctype *type)
{
    static const struct ctype word = {CTYPE_INTEGER, "size_t", WORD, .alignment = WORD};
    static const struct member words[] = {{"first", .type = &word},
                                          {"second", &word, .bit_offset = 8 * WORD}};
    static const struct {
        const char *pattern;
        enum idiom idiom;
        uint32_t words, data_word, length_word;
    } strings[] = {
        {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char>*",
         IDIOM_TEXT, 4, 0, 1},
        {"std::basic_string_view<char,*", IDIOM_TEXT, 2, 1, 0},
        {"std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char>*",
         IDIOM_SHORT_TEXT, 3, 2, 1},
        {"std::__1::basic_string_view<char,*", IDIOM_TEXT, 2, 0, 1},
    };
    for (size_t i = 0; i < COUNT(strings); i++) {
        uint64_t size = strings[i].words * WORD;
        if (fnmatch(strings[i].pattern, name, 0) || name[strlen(name) - 1] != '>' ||
            (type->kind == CTYPE_STRUCT && type->size != size))
            continue;
        /* clang leaves the definition to the library's own debug information. */
        if (type->kind == CTYPE_OPAQUE)
            *type = (struct ctype){CTYPE_STRUCT,
                                   type->name,
                                   size,
                                   WORD,
                                   .is_immovable = size > 2 * WORD,
                                   .count = COUNT(words),
                                   .members = words,
                                   .origin = type->origin};
        type->idiom = strings[i].idiom;
        type->data_offset = strings[i].data_word * WORD;
        type->length_offset = strings[i].length_word * WORD;
    }
}

static const struct member *member_called(const struct ctype *type, const char *name)
{
    for (size_t i = 0; i < type->count; i++)
        if (type->members[i].name && strcmp(type->members[i].name, name) == 0)
            return &type->members[i];
    return NULL;
}

/** The offset of the first pointer in it, however deeply that is wrapped; or -1. */
static int64_t pointer_offset(const struct ctype *type)
{
    for (size_t i = 0; type->kind == CTYPE_STRUCT && i < type->count; i++) {
        int64_t offset = pointer_offset(type->members[i].type);
        if (offset >= 0)
            return (int64_t)(type->members[i].bit_offset / 8) + offset;
    }
    return type->kind == CTYPE_POINTER ? 0 : -1;
}

static bool find_element_type(Dwarf_Die *entry, struct ctype *type)
{
    die_foreach(child, entry)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return die_reference(&child, DW_AT_type, &type->origin->target);
    return false;
}

static void find_library_vector(Dwarf_Die *entry, struct ctype *type)
{
    bool is_vector = !fnmatch("std::vector<*, std::allocator<*>", type->name, 0) ||
                     !fnmatch("std::__1::vector<*, std::__1::allocator<*>", type->name, 0);
    if (!is_vector || strstr(type->name, "vector<bool,") || type->size != 3 * WORD ||
        !find_element_type(entry, type))
        return;
    type->idiom = IDIOM_RANGE;
    type->length_offset = WORD;
}

static void find_rust_vector(Dwarf_Die *entry, struct ctype *type)
{
    const struct member *buffer = member_called(type, "buf"), *length = member_called(type, "len");
    int64_t offset = buffer ? pointer_offset(buffer->type) : -1;
    if (offset < 0 || !length || !find_element_type(entry, type))
        return;
    type->idiom = IDIOM_SLICE;
    type->data_offset = buffer->bit_offset / 8 + offset;
    type->length_offset = length->bit_offset / 8;
}

static void find_rust_idiom(const char *name, Dwarf_Die *entry, struct ctype *type)
{
    const struct member *data = member_called(type, "data_ptr"),
                        *length = member_called(type, "length");
    const struct member *bytes = member_called(type, "vec");
    if (type->size == 2 * WORD && data && length && data->type->kind == CTYPE_POINTER &&
        data->type->origin) {
        if (!strcmp(name, "&str") || !strcmp(name, "&mut str") ||
            !fnmatch("alloc::boxed::Box<str,*", name, 0))
            type->idiom = IDIOM_TEXT;
        else if (!fnmatch("&[[]*", name, 0) || !fnmatch("&mut [[]*", name, 0) ||
                 !fnmatch("alloc::boxed::Box<[[]*", name, 0))
            type->idiom = IDIOM_SLICE;
        type->origin->target = data->type->origin->target;
        type->data_offset = data->bit_offset / 8;
        type->length_offset = length->bit_offset / 8;
    } else if (!fnmatch("alloc::vec::Vec<*", name, 0)) {
        find_rust_vector(entry, type);
    } else if (!strcmp(name, "alloc::string::String") && bytes &&
               bytes->type->idiom == IDIOM_SLICE) {
        type->idiom = IDIOM_TEXT;
        type->data_offset = bytes->type->data_offset;
        type->length_offset = bytes->type->length_offset;
    }
}

void type_find_idiom(struct debug *debug, Dwarf_Die *entry, struct ctype *type)
{
    struct unit *unit = debug_unit(debug, entry);
    if (unit->is_plain_c || unit->language == LANGUAGE_GO)
        return;
    find_library_string(type->name, type);
    find_library_vector(entry, type);
    if (type->kind == CTYPE_STRUCT &&
        unit->language != LANGUAGE_C) /* a shared unit has no language */
        find_rust_idiom(type->name, entry, type);
}

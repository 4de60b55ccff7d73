#include "debuginfo/lookup.h"

/** A search for one name; or with none, the building of the index of all. */
struct search {
    struct debug *debug;
    enum category category;
    const char *name;
    struct named found;
};

/** A header's inline function can have the name of one that is defined elsewhere. */
static bool is_only_for_inlining(Dwarf_Die *function)
{
    return die_number(function, DW_AT_inline, 0) == DW_INL_declared_inlined &&
           !die_string(function, DW_AT_linkage_name);
}

static enum category category_of(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return dwarf_hasattr(die, DW_AT_byte_size) ? CATEGORY_TAGGED : CATEGORY_NONE;
    case DW_TAG_typedef:
    case DW_TAG_base_type:
        return CATEGORY_TYPEDEF;
    case DW_TAG_variable:
        return dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value)
                   ? CATEGORY_VARIABLE
                   : CATEGORY_DECLARED_VARIABLE;
    case DW_TAG_subprogram:
        if (dwarf_hasattr(die, DW_AT_declaration))
            return CATEGORY_DECLARED_FUNCTION;
        return is_only_for_inlining(die) ? CATEGORY_NONE : CATEGORY_FUNCTION;
    default:
        return CATEGORY_NONE;
    }
}

static uint64_t name_key(enum category category, const char *name)
{
    return map_hash(name, strlen(name)) + category;
}

static struct named *named_new(struct debug *debug, struct named named)
{
    return arena_copy(&debug->image->arena, &named, sizeof named);
}

/** Two source files can each have a struct or a static variable of one name. */
static void meet_again(struct debug *debug, struct named *named, Dwarf_Die *die,
                       enum category category)
{
    if (category == CATEGORY_TAGGED)
        named->next = named_new(debug, (struct named){*die, .next = named->next});
    else if (category == CATEGORY_VARIABLE && die_flag(die, DW_AT_external))
        *named = (struct named){.die = *die};
    else if (category == CATEGORY_VARIABLE && !die_flag(&named->die, DW_AT_external))
        named->is_ambiguous = true;
}

static bool put_search_name(struct debug *debug, Dwarf_Die *die, enum category category,
                            struct buffer *out)
{
    const char *symbol = category >= CATEGORY_FUNCTION ? die_string(die, DW_AT_linkage_name) : NULL;
    if (symbol)
        buffer_add_text(out, symbol);
    return symbol || die_put_name(debug, die, out);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void consider(struct search *search, Dwarf_Die *die)
{
    SCOPED(buffer) struct buffer name = {0};
    const char *own = search->category >= CATEGORY_FUNCTION ? die_symbol(die) : dwarf_diename(die);
    if (!own || !ends_with(search->name, own) ||
        !put_search_name(search->debug, die, search->category, &name))
        return;
    if (strcmp(buffer_text(&name), search->name) == 0 ||
        (!search->found.die.addr && strcmp(own, search->name) == 0))
        search->found.die = *die;
}

static void add_to_index(struct debug *debug, Dwarf_Die *die, enum category category)
{
    SCOPED(buffer) struct buffer name = {0};
    if (!put_search_name(debug, die, category, &name))
        return;
    uint64_t key = name_key(category, buffer_text(&name));
    struct named *named = map_get(&debug->names, key);
    if (named)
        meet_again(debug, named, die, category);
    else
        map_put(&debug->names, key, named_new(debug, (struct named){.die = *die}));
}

static bool visit(void *context, Dwarf_Die *die, Dwarf_Die *parents, size_t depth)
{
    struct search *search = context;
    enum category category = category_of(die);
    (void)depth;
    if (search->name && category == search->category)
        consider(search, die);
    else if (!search->name && category)
        add_to_index(search->debug, die, category);
    return dwarf_tag(die) == DW_TAG_namespace ||
           (category == CATEGORY_TAGGED && !debug_unit(search->debug, parents)->is_plain_c);
}

struct named lookup_anywhere(struct debug *debug, enum category category, const char *name)
{
    Dwarf_CU *cursor = NULL;
    for (struct unit *unit; !debug->has_names && (unit = debug_next_unit(debug, &cursor));)
        unit_walk(debug, unit, (struct walker){visit, &(struct search){.debug = debug}});
    debug->has_names = true;
    struct named *named = map_get(&debug->names, name_key(category, name));
    return named ? *named : (struct named){0};
}

struct named lookup_beside(struct debug *debug, Dwarf_Die *near, enum category category,
                           const char *name)
{
    struct search search = {debug, category, .name = name};
    /* After link-time optimisation, code and declarations are in different units. */
    Dwarf_Die origin = die_origin(near);
    struct unit *unit = debug_unit(debug, near), *home = debug_unit(debug, &origin);
    unit_walk(debug, unit, (struct walker){visit, &search});
    if (unit != home && !search.found.die.addr)
        unit_walk(debug, home, (struct walker){visit, &search});
    return search.found;
}

struct named lookup_near(const struct function *near, enum category category, const char *name)
{
    struct debug *debug;
    Dwarf_Die entry;
    return near && function_entry(near, &debug, &entry)
               ? lookup_beside(debug, &entry, category, name)
               : (struct named){0};
}

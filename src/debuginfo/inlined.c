/* Inlined copies of functions, which only DWARF knows of. */
#include "debuginfo/debug.h"

enum {
    INLINE_STRING_MAX = 4 /* gcc keeps shorter names out of .debug_str */
};

struct hunt {
    struct debug *debug;
    const char *name; /* NULL for all */
    struct name_query query;
    struct map models; /* an origin's address to a struct function with its names, or to `hunt` */
    struct function_list *found;
};

/** A function with only the names of `origin`; NULL if it is not the one that is wanted. */
static const struct function *model_of(struct hunt *hunt, Dwarf_Die *origin)
{
    void *known = map_get(&hunt->models, die_key(origin));
    if (known)
        return known == hunt ? NULL : known;
    map_put(&hunt->models, die_key(origin), hunt);
    struct image *image = hunt->debug->image;
    const char *own = dwarf_diename(origin), *symbol = die_string(origin, DW_AT_linkage_name);
    if (!own ||
        (hunt->name && !symbol && !memmem(hunt->name, strlen(hunt->name), own, strcspn(own, "<"))))
        return NULL;
    struct function model = {image, FUNCTION_INLINED, .is_clone = true, .is_local = true};
    SCOPED(buffer) struct buffer whole = {0};
    die_put_name(hunt->debug, origin, &whole);
    /* A C function's symbol can be an alias that no one would ask for. */
    if (symbol && name_is_mangled(symbol)) {
        model.symbol = model.names[NAME_RAW] = symbol;
    } else {
        char *simple = arena_strdup(&image->arena, buffer_text(&whole));
        model.symbol = model.names[NAME_RAW] = model.names[NAME_FULL] =
            arena_strdup(&image->arena, simple);
        name_simplify(simple);
        model.names[NAME_SIMPLE] = simple;
    }
    model.identity = name_identity(symbol ?: model.symbol);
    if (hunt->name && !name_query_matches(&hunt->query, &model) &&
        !(model.names[NAME_SIMPLE] && strcmp(model.names[NAME_SIMPLE], hunt->name) == 0))
        return NULL;
    struct function *kept = arena_copy(&image->arena, &model, sizeof model);
    map_put(&hunt->models, die_key(origin), kept);
    return kept;
}

static bool find_start(Dwarf_Die *die, file_addr *out)
{
    Dwarf_Addr base, end;
    return dwarf_entrypc(die, out) == 0 || dwarf_ranges(die, 0, &base, out, &end) > 0;
}

/** gcc splits a function, and may then inline the rest back into it, as if called at its name. */
static bool is_own_part(Dwarf_Die *die, Dwarf_Die *origin)
{
    return dwarf_hasattr(die, DW_AT_call_column) &&
           die_number(die, DW_AT_call_line, 0) == die_number(origin, DW_AT_decl_line, 0) &&
           die_number(die, DW_AT_call_column, 0) == die_number(origin, DW_AT_decl_column, 0);
}

static bool visit(void *context, Dwarf_Die *die, Dwarf_Die *parents, size_t depth)
{
    struct hunt *hunt = context;
    struct debug *debug = hunt->debug;
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_inlined_subroutine)
        return tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
               ((tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
                !debug_unit(debug, die)->is_plain_c);
    Dwarf_Die origin = die_origin(die);
    const struct function *model = model_of(hunt, &origin);
    while (depth && dwarf_tag(&parents[depth]) != DW_TAG_subprogram)
        depth--;
    file_addr start;
    /* The code of a function that the linker dropped is left near address 0. */
    if (!model || !depth || !find_start(die, &start) || is_own_part(die, &origin) ||
        dwarf_haspc(&parents[depth], start) <= 0 || dwarf_haspc(&parents[depth], 1) > 0 ||
        !image_is_code(debug->image, start))
        return true;
    struct inlined_copy *copy = map_get(&debug->copies, die_key(die));
    if (!copy) {
        copy = ARENA_NEW(&debug->image->arena, struct inlined_copy, 1);
        *copy = (struct inlined_copy){*model, *die, parents[depth]};
        copy->function.address = start;
        map_put(&debug->copies, die_key(die), copy);
    }
    vec_push(hunt->found, &copy->function);
    return true;
}

/** Every place, since a linker lets one string be the tail of another. */
static address_list find_strings(struct bytes strings, struct bytes word)
{
    address_list offsets = {0};
    const uint8_t *end = strings.data + strings.len;
    for (const uint8_t *at = strings.data; at && (at = memmem(at, end - at, word.data, word.len));
         at++)
        vec_push(&offsets, at - strings.data);
    return offsets;
}

/** In a plain C unit from gcc, a name is a 4-byte offset into .debug_str among the unit's bytes. */
static bool may_mention(struct debug *debug, struct unit *unit, const address_list *offsets)
{
    const struct elf *view = debug->main.view;
    struct bytes info = elf_section_bytes(view, elf_section(view, ".debug_info"));
    Dwarf_Off start = dwarf_dieoffset(&unit->die) - dwarf_cuoffset(&unit->die), end;
    if (!unit->is_gcc || !unit->is_plain_c || debug->has_shared_units ||
        dwarf_cu_getdwarf(unit->die.cu) != debug->main.dwarf || unit->is_from_link ||
        dwarf_next_unit(debug->main.dwarf, start, &end, NULL, NULL, NULL, NULL, NULL, NULL, NULL) ||
        end > info.len)
        return true;
    vec_foreach(offset, offsets)
        if (memmem(info.data + start, end - start, offset, sizeof(uint32_t)))
            return true;
    return false;
}

static void hunt_down(struct hunt *hunt)
{
    struct debug *debug = hunt->debug;
    const struct elf *view = debug->main.view;
    bool is_findable = hunt->name && strlen(hunt->name) >= INLINE_STRING_MAX;
    address_list offsets = {0};
    if (is_findable)
        offsets = find_strings(elf_section_bytes(view, elf_section(view, ".debug_str")),
                               bytes_of(hunt->name, strlen(hunt->name) + 1));
    Dwarf_CU *cursor = NULL;
    for (struct unit *unit; (unit = debug_next_unit(debug, &cursor));)
        if (!unit->is_broken && !unit->is_assembly &&
            dwarf_tag(&unit->die) == DW_TAG_compile_unit &&
            (!is_findable || may_mention(debug, unit, &offsets)))
            unit_walk(debug, unit, (struct walker){visit, hunt});
    vec_free(&offsets);
    map_free(&hunt->models);
}

/** Most images have never heard of the name, and their strings alone show it. */
static bool is_surely_absent(struct image *image, struct name_query query)
{
    const struct elf *elf = image_dwarf_elf(image);
    if (!elf || query.word.len < INLINE_STRING_MAX || elf_section(elf, ".gnu_debugaltlink") ||
        elf_section(elf, ".debug_addr") || image_is_go(image))
        return !elf;
    SCOPED(buffer) struct buffer storage = {0};
    struct bytes strings = section_unpack(elf, ".debug_str", &storage);
    return strings.len && !memmem(strings.data, strings.len, query.word.data, query.word.len);
}

void functions_inlined(struct image *image, const char *name, struct function_list *out)
{
    struct hunt hunt = {.name = name, .query = name_query(name ?: "")};
    uint64_t key = name ? name_identity(name) : 0;
    hunt.found = image->debug ? map_get(&image->debug->copies_by_name, key) : NULL;
    if (!hunt.found) {
        if ((name && is_surely_absent(image, hunt.query)) || !(hunt.debug = image_debug(image)))
            return;
        hunt.found = ARENA_NEW(&image->arena, struct function_list, 1);
        map_put(&hunt.debug->copies_by_name, key, hunt.found);
        hunt_down(&hunt);
    }
    vec_foreach(function, hunt.found)
        vec_push(out, *function);
}

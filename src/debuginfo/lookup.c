/* Types, variables and declared functions by name: in one unit if that will do, and else in all. */
#include "debuginfo/debug.h"

enum category {
    CATEGORY_NONE,
    CATEGORY_TAGGED, /* a struct, class, union or enum that is defined */
    CATEGORY_TYPEDEF,
    CATEGORY_VARIABLE, /* that has storage or a value */
    CATEGORY_DECLARED_VARIABLE,
    CATEGORY_FUNCTION,
};

struct named {
    Dwarf_Die die;
    bool is_ambiguous;
};

/** A search for one name; or with none, the building of the index of all. */
struct search {
    struct debug *debug;
    enum category category;
    const char *name;
    struct named found;
};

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
        return dwarf_hasattr(die, DW_AT_declaration) ? CATEGORY_FUNCTION : CATEGORY_NONE;
    default:
        return CATEGORY_NONE;
    }
}

static uint64_t name_key(enum category category, const char *name)
{
    return map_hash(name, strlen(name)) + category;
}

static size_t count_members(Dwarf_Die *die)
{
    size_t count = 0;
    die_foreach(child, die)
        count += dwarf_tag(&child) == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration);
    return count;
}

/** Two source files can each have a struct or a static variable of one name. */
static void meet_again(struct named *named, Dwarf_Die *die, enum category category)
{
    if (category == CATEGORY_TAGGED)
        named->is_ambiguous |= dwarf_bytesize(die) != dwarf_bytesize(&named->die) ||
                               count_members(die) != count_members(&named->die);
    else if (category == CATEGORY_VARIABLE && die_flag(die, DW_AT_external))
        *named = (struct named){*die, false};
    else if (category == CATEGORY_VARIABLE && !die_flag(&named->die, DW_AT_external))
        named->is_ambiguous = true;
}

static bool put_search_name(struct debug *debug, Dwarf_Die *die, enum category category,
                            struct buffer *out)
{
    const char *symbol = category == CATEGORY_FUNCTION ? die_string(die, DW_AT_linkage_name) : NULL;
    if (symbol)
        buffer_add_text(out, symbol);
    return symbol || die_put_name(debug, die, out);
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static bool visit(void *context, Dwarf_Die *die, Dwarf_Die *parents, size_t depth)
{
    struct search *search = context;
    struct debug *debug = search->debug;
    enum category category = category_of(die);
    SCOPED(buffer) struct buffer name = {0};
    (void)depth;
    if (search->name) {
        /* In a function's own unit, a name needs no namespace. */
        const char *own = category == search->category ? dwarf_diename(die) : NULL;
        if (own && ends_with(search->name, own) && die_put_name(debug, die, &name)) {
            if (strcmp(buffer_text(&name), search->name) == 0)
                search->found = (struct named){*die, false};
            else if (!search->found.die.addr && strcmp(own, search->name) == 0)
                search->found.die = *die;
        }
    } else if (category && put_search_name(debug, die, category, &name)) {
        uint64_t key = name_key(category, buffer_text(&name));
        struct named *named = map_get(&debug->names, key);
        if (named)
            meet_again(named, die, category);
        else
            map_put(&debug->names, key,
                    arena_copy(&debug->image->arena, &(struct named){*die, false}, sizeof *named));
    }
    return dwarf_tag(die) == DW_TAG_namespace ||
           (category == CATEGORY_TAGGED && !debug_unit(debug, parents)->is_plain_c);
}

static struct named find_anywhere(struct debug *debug, enum category category, const char *name)
{
    Dwarf_CU *cursor = NULL;
    for (struct unit *unit; !debug->has_names && (unit = debug_next_unit(debug, &cursor));)
        unit_walk(debug, unit, (struct walker){visit, &(struct search){.debug = debug}});
    debug->has_names = true;
    struct named *named = map_get(&debug->names, name_key(category, name));
    return named ? *named : (struct named){0};
}

static struct named find_near(const struct function *near, enum category category, const char *name)
{
    struct search search = {.category = category, .name = name};
    Dwarf_Die die;
    if (!near || !function_entry(near, &search.debug, &die))
        return search.found;
    /* After link-time optimisation, code and declarations are in different units. */
    Dwarf_Die origin = die_origin(&die);
    struct unit *unit = debug_unit(search.debug, &die), *home = debug_unit(search.debug, &origin);
    unit_walk(search.debug, unit, (struct walker){visit, &search});
    if (unit != home && !search.found.die.addr)
        unit_walk(search.debug, home, (struct walker){visit, &search});
    return search.found;
}

bool debug_definition(struct debug *debug, Dwarf_Die *declaration, Dwarf_Die *out)
{
    SCOPED(buffer) struct buffer name = {0};
    if (!die_put_name(debug, declaration, &name))
        return false;
    struct named named = find_anywhere(debug, CATEGORY_TAGGED, buffer_text(&name));
    *out = named.die;
    return out->addr && !named.is_ambiguous;
}

bool debug_declared_function(struct debug *debug, const char *symbol, Dwarf_Die *out)
{
    *out = find_anywhere(debug, CATEGORY_FUNCTION, symbol).die;
    return out->addr;
}

const struct ctype *type_named(struct image *image, const struct function *near, const char *name)
{
    static const char *const keywords[] = {"struct ", "class ", "union ", "enum "};
    struct debug *debug = image_debug(image);
    bool is_tagged = false;
    for (size_t i = 0; i < COUNT(keywords) && !is_tagged; i++) {
        is_tagged = strncmp(name, keywords[i], strlen(keywords[i])) == 0;
        name += is_tagged ? strlen(keywords[i]) + strspn(name + strlen(keywords[i]), " ") : 0;
    }
    for (int attempt = 0; debug && attempt < 4; attempt++) {
        enum category category = attempt % 2 ? CATEGORY_TAGGED : CATEGORY_TYPEDEF;
        if (is_tagged && category != CATEGORY_TAGGED)
            continue;
        struct named named =
            attempt < 2 ? find_near(near, category, name) : find_anywhere(debug, category, name);
        if (named.die.addr && !named.is_ambiguous)
            return type_of_entry(debug, &named.die);
    }
    return NULL;
}

static bool find_static_local(Dwarf_Die *scope, const char *name, int depth, Dwarf_Die *out)
{
    die_foreach(child, scope) {
        Dwarf_Attribute attribute;
        Dwarf_Op *ops;
        size_t count;
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_lexical_block && depth < NESTING_MAX &&
            find_static_local(&child, name, depth + 1, out))
            return true;
        if (tag == DW_TAG_variable && strcmp(dwarf_diename(&child) ?: "", name) == 0 &&
            dwarf_attr(&child, DW_AT_location, &attribute) &&
            dwarf_getlocation(&attribute, &ops, &count) == 0 && count == 1 &&
            (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx)) {
            *out = child;
            return true;
        }
    }
    return false;
}

/** The executable may hold a copy of a library's variable, and the library then uses that too. */
static void follow_binding(struct variable *variable)
{
    struct image *image = variable->image;
    const struct elf *elf = image->elf;
    size_t count;
    const Elf64_Rela *relocations =
        elf_table(elf_bytes_at(elf, elf_dynamic(elf, DT_RELA, 0)), elf_dynamic(elf, DT_RELASZ, 0),
                  sizeof *relocations, &count);
    for (size_t i = 0; i < count && variable->storage == STORAGE_ADDRESS; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        if (ELF64_R_TYPE(relocations[i].r_info) != RELOCATION_GOT ||
            index >= image->dynamic_symbols.count)
            continue;
        const Elf64_Sym *symbol = &image->dynamic_symbols.symbols[index];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_value == variable->address) {
            variable->storage = STORAGE_SLOT;
            variable->address = relocations[i].r_offset;
        }
    }
}

static void read_variable(struct debug *debug, struct named named, struct arena *arena,
                          struct variable *out)
{
    const struct ctype *type = die_type(debug, &named.die);
    *out = (struct variable){type,
                             type->size,
                             STORAGE_CONSTANT,
                             debug->image,
                             .location = location_missing(VALUE_OPTIMISED_OUT),
                             .is_ambiguous = named.is_ambiguous};
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_attr(&named.die, DW_AT_const_value, &attribute))
        out->location = constant_location(&attribute, type->size, arena);
    if (!dwarf_attr(&named.die, DW_AT_location, &attribute) ||
        dwarf_getlocation(&attribute, &ops, &count))
        return;
    if (count == 2 && (ops[0].atom == DW_OP_const8u || ops[0].atom == DW_OP_const4u) &&
        (ops[1].atom == DW_OP_form_tls_address || ops[1].atom == DW_OP_GNU_push_tls_address)) {
        out->storage = STORAGE_THREAD;
        out->address = ops[0].number;
        return;
    }
    out->location = expression_location(
        &(struct expression_context){arena, .attribute = &attribute}, ops, count, type->size ?: 1);
    const struct piece *piece = out->location.pieces;
    if (out->location.count == 1 && count == 1 && piece->kind == PIECE_MEMORY &&
        piece->formula->kind == FORMULA_MODULE_ADDRESS) {
        out->storage = STORAGE_ADDRESS;
        out->address = piece->formula->number;
    }
}

static const Elf64_Sym *find_symbol(struct image *image, const char *name, bool *is_ambiguous)
{
    const struct elf *debug_elf = image->own_symbols.count ? NULL : image_debug_elf(image);
    struct symbol_table tables[] = {image->dynamic_symbols, debug_elf
                                                                ? elf_symbols(debug_elf, SHT_SYMTAB)
                                                                : image->own_symbols};
    for (size_t i = 0; i < 2 * COUNT(tables); i++) {
        struct symbol_table table = tables[i / 2];
        unsigned type = i % 2 ? STT_TLS : STT_OBJECT;
        const Elf64_Sym *symbol = symbol_find(&table, name, type);
        if (!symbol)
            continue;
        table.count -= symbol + 1 - table.symbols;
        table.symbols = symbol + 1;
        *is_ambiguous =
            ELF64_ST_BIND(symbol->st_info) == STB_LOCAL && symbol_find(&table, name, type);
        return symbol;
    }
    return NULL;
}

static bool variable_in(struct image *image, const struct function *near, const char *name,
                        struct arena *arena, struct variable *out)
{
    bool is_ambiguous = false;
    const Elf64_Sym *symbol = find_symbol(image, name, &is_ambiguous);
    /* Loading the DWARF of every library, only to refuse a misspelt name, would be slow. */
    struct debug *debug = near || symbol || strstr(name, "::") ? image_debug(image) : NULL;
    struct named named = debug ? find_near(near, CATEGORY_VARIABLE, name) : (struct named){0};
    if (debug && !named.die.addr)
        named = find_anywhere(debug, CATEGORY_VARIABLE, name);
    if (debug && named.die.addr) {
        read_variable(debug, named, arena, out);
        if (!near && out->storage == STORAGE_CONSTANT && out->location.count &&
            out->location.pieces->kind != PIECE_BYTES)
            out->location = location_missing(VALUE_UNKNOWN_PLACE); /* it would need another bias */
        return true;
    }
    named = find_near(near, CATEGORY_DECLARED_VARIABLE, name);
    if (debug && named.die.addr && !symbol && !die_flag(&named.die, DW_AT_external)) {
        read_variable(debug, named, arena, out);
        return true;
    }
    if (!symbol)
        return false;
    if (debug && !named.die.addr)
        named = find_anywhere(debug, CATEGORY_DECLARED_VARIABLE, name);
    *out = (struct variable){named.die.addr ? die_type(debug, &named.die) : NULL,
                             symbol->st_size,
                             ELF64_ST_TYPE(symbol->st_info) == STT_TLS ? STORAGE_THREAD
                                                                       : STORAGE_ADDRESS,
                             image,
                             symbol->st_value,
                             .is_ambiguous = is_ambiguous};
    return true;
}

bool variable_named(const struct function *near, struct images others, const char *name,
                    struct arena *arena, struct variable *out)
{
    struct debug *debug;
    Dwarf_Die die;
    struct named local = {0};
    if (function_entry(near, &debug, &die)) {
        Dwarf_Die origin = die_origin(&die);
        if (find_static_local(&die, name, 0, &local.die) ||
            find_static_local(&origin, name, 0, &local.die)) {
            read_variable(debug, local, arena, out);
            return true;
        }
    }
    bool is_found = variable_in(near->image, near, name, arena, out);
    for (size_t i = 0; i < others.len && !is_found; i++)
        is_found =
            others.items[i] != near->image && variable_in(others.items[i], NULL, name, arena, out);
    if (is_found)
        follow_binding(out);
    return is_found;
}

bool image_thread_block(const struct image *image, uint64_t *size, uint64_t *alignment)
{
    const struct elf *elf = image->elf;
    const Elf64_Phdr *block = elf_segment(elf, PT_TLS);
    if (!block || (elf->header->e_type != ET_EXEC && !(elf_dynamic(elf, DT_FLAGS_1, 0) & DF_1_PIE)))
        return false;
    *size = block->p_memsz;
    *alignment = block->p_align;
    return true;
}

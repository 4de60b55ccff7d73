/*
 * Compilers and linkers give functions whose code is the same one copy of it. Their symbols then
 * look like the aliases of one function, but each has a definition of its own.
 */
#include "debuginfo/lookup.h"

/** The search for a second function at one address. */
struct tenants {
    const struct function *function;
    const char *first, *second; /* symbols */
};

static const char *name_of(const struct function *near, const char *symbol, enum name_style style)
{
    return function_name(&(struct function){near->image, .names[NAME_RAW] = symbol}, style);
}

/* The forms of a constructor or a destructor have symbols that differ, and one name. */
static bool are_one(const struct function *near, const char *a, const char *b)
{
    return strcmp(a, b) == 0 ||
           (name_is_mangled(a) && strlen(a) == strlen(b) && !name_has_hash(a) &&
            strcmp(name_of(near, a, NAME_FULL), name_of(near, b, NAME_FULL)) == 0);
}

static bool is_entry_of(const struct function *near, const char *symbol, Dwarf_Die *entry)
{
    const char *linked = die_string(entry, DW_AT_linkage_name), *name = dwarf_diename(entry) ?: "";
    if (!name_is_mangled(symbol))
        return strcmp(symbol, name) == 0 || strcmp(symbol, linked ?: "") == 0;
    if (linked)
        return are_one(near, symbol, linked);
    /* gcc records no symbol for a local function. */
    const char *path = name_of(near, symbol, NAME_SIMPLE), *last = strrchr(path, ':');
    size_t len = strcspn(name, "<");
    last = last ? last + 1 : path;
    return strncmp(last, name, len) == 0 && strcspn(last, "<") == len;
}

/** gcc merges within a unit, and GNU ld not at all. Indexing every unit is too slow to do idly. */
static bool may_merge_across_units(struct debug *debug, Dwarf_Die *entry)
{
    const struct elf *elf = image_dwarf_elf(debug->image);
    struct bytes tools = elf_section_bytes(elf, elf_section(elf, ".comment"));
    return debug_unit(debug, entry)->is_from_link ||
           (tools.len && (memmem(tools.data, tools.len, "LLD", strlen("LLD")) ||
                          memmem(tools.data, tools.len, "mold", strlen("mold"))));
}

/** Whether the symbol, which is for the code that `entry` describes, is from another definition. */
static bool is_lodger(const struct function *near, const char *symbol, struct debug *debug,
                      Dwarf_Die *entry, Dwarf_Die *own)
{
    own->addr = NULL;
    /* The assembler gives every alias an entry. */
    if (debug_unit(debug, entry)->is_assembly || is_entry_of(near, symbol, entry))
        return false;
    if (debug_unit(debug, entry)->language == LANGUAGE_RUST)
        return true; /* it has no aliases */
    *own = lookup_beside(debug, entry, CATEGORY_FUNCTION, symbol).die;
    if (!own->addr && may_merge_across_units(debug, entry))
        *own = lookup_anywhere(debug, CATEGORY_FUNCTION, symbol).die;
    return own->addr ? die_origin(own).addr != die_origin(entry).addr : name_is_mangled(symbol);
}

bool function_has_borrowed_entry(const struct function *function, struct debug *debug,
                                 Dwarf_Die *entry, Dwarf_Die *own)
{
    size_t count = 0;
    if (function->kind == FUNCTION_PLAIN && function->symbol)
        symbols_at(function->image, function->address, &count);
    return count > 1 && is_lodger(function, function->names[NAME_RAW], debug, entry, own);
}

static void note(struct tenants *tenants, const char *symbol)
{
    if (!tenants->first)
        tenants->first = symbol;
    else if (!tenants->second && symbol && !are_one(tenants->function, tenants->first, symbol))
        tenants->second = symbol;
}

static bool note_entry(void *context, Dwarf_Die *entry)
{
    struct tenants *tenants = context;
    if (!debug_unit(tenants->function->image->debug, entry)->is_assembly)
        note(tenants, die_symbol(entry));
    return false;
}

const char *function_merged_with(const struct function *function)
{
    if (function->kind != FUNCTION_PLAIN)
        return NULL;
    struct tenants tenants = {.function = function};
    struct debug *debug = function->image->debug;
    Dwarf_Die entry, own;
    /* gold drops the symbols of local functions, but points their entries at the code. */
    if (debug && image_has_section(function->image, ".note.gnu.gold-version"))
        debug_find_starting(debug, function->address, note_entry, &tenants);
    size_t count;
    struct symbol *const *symbols = symbols_at(function->image, function->address, &count);
    bool has_entry = count > 1 && debug && function_entry(function, &debug, &entry);
    for (size_t i = 0; i < count && count > 1; i++) {
        const char *symbol = symbols[i]->base;
        if (name_is_mangled(symbol)) {
            note(&tenants, symbol);
        } else if (has_entry && is_lodger(function, symbol, debug, &entry, &own)) {
            note(&tenants, symbol);
            note(&tenants, die_symbol(&entry));
        }
    }
    if (!tenants.second)
        return NULL;
    bool is_first = are_one(function, tenants.first, function->names[NAME_RAW]);
    return name_of(function, is_first ? tenants.second : tenants.first, NAME_FULL);
}

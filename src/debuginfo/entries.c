/* Reading DWARF entries, and the index of one unit's functions and scopes. */
#include "debuginfo/debug.h"

/** A namespace, class or function that other entries are named within. */
struct scope {
    const struct scope *outer;
    const char *name;
};

bool die_flag(Dwarf_Die *die, int attribute)
{
    Dwarf_Attribute found;
    bool flag;
    return dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) == 0 && flag;
}

uint64_t die_number(Dwarf_Die *die, int attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? otherwise
                                                                                  : number;
}

bool attribute_constant(Dwarf_Attribute *attribute, bool is_signed, __int128 *out)
{
    Dwarf_Block block;
    Dwarf_Sword negative;
    Dwarf_Word number;
    *out = 0;
    if (dwarf_formblock(attribute, &block) == 0 && block.length <= sizeof *out)
        memcpy(out, block.data, block.length);
    else if (is_signed && dwarf_formsdata(attribute, &negative) == 0)
        *out = negative;
    else if (dwarf_formudata(attribute, &number) == 0)
        *out = number;
    else
        return false;
    return true;
}

const char *die_string(Dwarf_Die *die, int attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

bool die_reference(Dwarf_Die *die, int attribute, Dwarf_Die *out)
{
    Dwarf_Attribute found;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr_integrate(die, attribute, &found), &target))
        return false;
    *out = target;
    return true;
}

const char *die_symbol(Dwarf_Die *die)
{
    return die_string(die, DW_AT_linkage_name) ?: dwarf_diename(die);
}

static bool follow(Dwarf_Die *die, int attribute)
{
    return dwarf_hasattr(die, attribute) && die_reference(die, attribute, die);
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
    Dwarf_Die origin = *die;
    for (int steps = 0; steps < NESTING_MAX && follow(&origin, DW_AT_abstract_origin);)
        steps++;
    return origin;
}

const char *unit_path(struct debug *debug, struct unit *unit, const char *path)
{
    const char *directory = die_string(&unit->die, DW_AT_comp_dir);
    if (!path || path[0] == '/')
        return path;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    if (!directory || directory[0] != '/')
        return path;
    AUTO_FREE char *whole = xasprintf("%s/%s", directory, path);
    return arena_strdup(&debug->image->arena, whole);
}

/* dwarf_decl_file takes file 0 for none, but in DWARF 5 that is the unit's own. */
const char *die_file(struct debug *debug, Dwarf_Die *die, int attribute)
{
    Dwarf_Attribute found;
    Dwarf_Word index;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index))
        return NULL;
    struct unit *unit = debug_unit(debug, &(Dwarf_Die){.cu = found.cu});
    Dwarf_Files *files;
    size_t count;
    if ((!index && unit->version < 5) || dwarf_getsrcfiles(&unit->die, &files, &count) ||
        index >= count)
        return NULL;
    return unit_path(debug, unit, dwarf_filesrc(files, index, NULL, NULL));
}

static bool walk_children(struct walker walker, Dwarf_Die *parents, size_t depth)
{
    Dwarf_Die *die = &parents[depth];
    int result = dwarf_child(&parents[depth - 1], die);
    for (; result == 0; result = dwarf_siblingof(die, die)) {
        if (dwarf_tag(die) == DW_TAG_invalid)
            return false;
        if (walker.visit(walker.context, die, parents, depth) && dwarf_haschildren(die) > 0 &&
            depth + 1 < NESTING_MAX && !walk_children(walker, parents, depth + 1))
            return false;
    }
    return result > 0;
}

bool unit_walk(struct debug *debug, struct unit *unit, struct walker walker)
{
    Dwarf_Die parents[NESTING_MAX];
    parents[0] = unit->die;
    if (!unit->is_broken && !walk_children(walker, parents, 1))
        debug_warn(debug, &unit->die);
    return !unit->is_broken;
}

struct indexer {
    struct debug *debug;
    struct unit *unit;
    const struct scope *scopes[NESTING_MAX]; /* of the children of the entry at each depth */
};

static const char *scope_name(Dwarf_Die *die, int tag)
{
    if (tag == DW_TAG_namespace)
        return dwarf_diename(die) ?: "(anonymous namespace)";
    bool is_class =
        tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
    return is_class ? dwarf_diename(die) : NULL;
}

static bool index_entry(void *context, Dwarf_Die *die, Dwarf_Die *parents, size_t depth)
{
    struct indexer *indexer = context;
    int tag = dwarf_tag(die);
    (void)parents;
    if (tag == DW_TAG_subprogram &&
        (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges)))
        ranges_add(indexer->debug, &indexer->unit->functions, die);
    if (!indexer->unit->has_views && (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable))
        indexer->unit->has_views = dwarf_hasattr(die, DW_AT_GNU_locviews);
    bool holds_functions =
        tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module;
    if (indexer->unit->is_plain_c)
        return holds_functions;

    const struct scope *scope = indexer->scopes[depth - 1];
    if (scope && tag != DW_TAG_member && tag != DW_TAG_imported_declaration)
        map_put(&indexer->debug->scopes, die_key(die), (void *)scope);
    const char *name = scope_name(die, tag);
    indexer->scopes[depth] = name ? arena_copy(&indexer->debug->image->arena,
                                               &(struct scope){scope, name}, sizeof *scope)
                                  : NULL;
    return name || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_enumeration_type ||
           (holds_functions && !dwarf_hasattr(die, DW_AT_declaration));
}

static struct unit *indexed(struct debug *debug, struct unit *unit)
{
    if (unit->is_indexed)
        return unit;
    unit->is_indexed = true;
    struct indexer indexer = {debug, unit, {NULL}};
    unit_walk(debug, unit, (struct walker){index_entry, &indexer});
    ranges_sort(&unit->functions);
    return unit;
}

static void put_scope(const struct scope *scope, struct buffer *out)
{
    if (!scope)
        return;
    put_scope(scope->outer, out);
    buffer_printf(out, "%s::", scope->name);
}

bool die_put_name(struct debug *debug, Dwarf_Die *die, struct buffer *out)
{
    Dwarf_Die declaration = die_origin(die);
    follow(&declaration, DW_AT_specification);
    const char *name = dwarf_diename(die);
    if (!name)
        return false;
    struct unit *unit = debug_unit(debug, &declaration);
    if (!unit->is_plain_c && indexed(debug, unit))
        put_scope(map_get(&debug->scopes, die_key(&declaration)), out);
    buffer_add_text(out, name);
    return true;
}

void debug_find_starting(struct debug *debug, file_addr address,
                         bool (*take)(void *context, Dwarf_Die *entry), void *context)
{
    struct code_range *range = ranges_find(&debug->ranges, address);
    for (; range; range = ranges_twin(&debug->ranges, range)) {
        struct unit *unit = indexed(debug, debug_whole_unit(debug, &range->die));
        struct code_range *own = unit->is_broken ? NULL : ranges_find(&unit->functions, address);
        for (; own && own->start == address; own = ranges_twin(&unit->functions, own))
            if (take(context, &own->die))
                return;
    }
}

bool debug_function_at(struct debug *debug, file_addr address, Dwarf_Die *out)
{
    struct unit *unit = debug_unit_at(debug, address);
    if (!unit || indexed(debug, unit)->is_broken)
        return false;
    struct code_range *found = ranges_find(&unit->functions, address);
    if (found)
        *out = found->die;
    return found;
}

/** A linker can fold identical functions into one: the entry with the right symbol is the best. */
struct entry_choice {
    const char *symbol;
    Dwarf_Die best;
};

static bool choose_entry(void *context, Dwarf_Die *entry)
{
    struct entry_choice *choice = context;
    bool is_own = strcmp(die_symbol(entry) ?: "", choice->symbol) == 0;
    if (is_own || !choice->best.addr)
        choice->best = *entry;
    return is_own;
}

bool function_entry(const struct function *function, struct debug **debug, Dwarf_Die *out)
{
    if (function->kind == FUNCTION_IMPORT || !(*debug = image_debug(function->image)))
        return false;
    if (function->kind == FUNCTION_INLINED) {
        *out = ((const struct inlined_copy *)function)->die;
        return true;
    }
    struct entry_choice choice = {.symbol = function->names[NAME_RAW]};
    debug_find_starting(*debug, function->address, choose_entry, &choice);
    *out = choice.best;
    return out->addr;
}

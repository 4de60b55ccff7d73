/* Source positions, and the chain of inlined functions at an address. */
#include "debuginfo/debug.h"
#include "debuginfo/stack.h"

struct place {
    const struct frame *frames;
    size_t count;
};

/** A function's entry and the inlined copies within it, the outermost first. */
struct chain {
    Dwarf_Die entries[NESTING_MAX];
    size_t len;
};

struct source_position function_position(const struct function *function)
{
    struct debug *debug;
    Dwarf_Die die;
    if (!function_entry(function, &debug, &die))
        return (struct source_position){0};
    return (struct source_position){die_file(debug, &die, DW_AT_decl_file),
                                    die_number(&die, DW_AT_decl_line, 0)};
}

/** Goes down to the innermost copy at `address`, or if `goal` is given, to that. */
static void descend(struct chain *chain, file_addr address, Dwarf_Die *goal)
{
    Dwarf_Die scope = chain->entries[0];
    for (size_t depth = 1; depth < NESTING_MAX && (!goal || scope.addr != goal->addr); depth++) {
        Dwarf_Die next = {0};
        die_foreach(child, &scope) {
            int tag = dwarf_tag(&child);
            if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                (goal ? die_key(&child) <= die_key(goal) : dwarf_haspc(&child, address) > 0))
                next = child;
        }
        if (!next.addr)
            return;
        scope = next;
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            chain->entries[chain->len++] = scope;
    }
}

static const char *entry_name(struct debug *debug, Dwarf_Die *die)
{
    const char *symbol = die_string(die, DW_AT_linkage_name);
    if (symbol && name_is_mangled(symbol))
        return function_name(&(struct function){debug->image, .names[NAME_RAW] = symbol},
                             NAME_SIMPLE);
    SCOPED(buffer) struct buffer whole = {0};
    if (!die_put_name(debug, die, &whole))
        return NULL;
    char *name = arena_strdup(&debug->image->arena, buffer_text(&whole));
    name_simplify(name);
    return name;
}

static struct source_position position_at(struct debug *debug, file_addr address)
{
    struct unit *unit = debug_unit_at(debug, address);
    Dwarf_Line *line = unit && !unit->is_broken ? dwarf_getsrc_die(&unit->die, address) : NULL;
    int number;
    if (!line || dwarf_lineno(line, &number))
        return (struct source_position){0};
    return (struct source_position){unit_path(debug, unit, dwarf_linesrc(line, NULL, NULL)),
                                    number};
}

static struct place describe(struct image *image, file_addr address, struct chain *chain)
{
    struct debug *debug = image_debug(image);
    struct source_position position =
        debug ? position_at(debug, address) : (struct source_position){0};
    size_t count = debug && chain->len ? chain->len : 1;
    struct frame *frames = ARENA_NEW(&image->arena, struct frame, count);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *entry = &chain->entries[count - 1 - i];
        bool is_inlined = i + 1 < count;
        const struct function *function = is_inlined ? NULL : function_holding(image, address);
        frames[i] = (struct frame){function              ? function_name(function, NAME_SIMPLE)
                                   : debug && chain->len ? entry_name(debug, entry)
                                                         : NULL,
                                   image_name(image),
                                   position.file,
                                   position.line,
                                   is_inlined,
                                   address};
        if (is_inlined)
            position = (struct source_position){die_file(debug, entry, DW_AT_call_file),
                                                die_number(entry, DW_AT_call_line, 0)};
    }
    return (struct place){frames, count};
}

const struct frame *image_frames_at(struct image *image, file_addr address, size_t *count)
{
    struct place *place = map_get(&image->places, address);
    if (!place) {
        struct debug *debug = image_debug(image);
        struct chain chain;
        chain.len = debug && debug_function_at(debug, address, chain.entries);
        if (chain.len)
            descend(&chain, address, NULL);
        place = ARENA_NEW(&image->arena, struct place, 1);
        *place = describe(image, address, &chain);
        map_put(&image->places, address, place);
    }
    *count = place->count;
    return place->frames;
}

const struct frame *function_enclosing_frames(const struct function *copy, size_t *count)
{
    struct inlined_copy own = *(const struct inlined_copy *)copy;
    struct chain chain = {{own.outer}, 1};
    descend(&chain, copy->address, &own.die);
    struct place place = describe(copy->image, copy->address, &chain);
    *count = place.count - 1;
    return place.frames + 1;
}

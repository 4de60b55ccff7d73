/* Loading an image's DWARF, and finding its units. A unit is read only when it is needed. */
#include "debuginfo/debug.h"
#include "base/text.h"

#include "base/say.h"

enum {
    WARNINGS_MAX = 3,      /* for one image */
    RUSTC_LLVM_VERSION = 1 /* it does not say, and only "some" matters */
};

void ranges_add(const struct debug *debug, code_ranges *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end && image_is_code(debug->image, start))
            vec_push(ranges, (struct code_range){start, end, *die});
}

static int compare_ranges(const void *left, const void *right)
{
    const struct code_range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (die_key(&a->die) < die_key(&b->die)) - (die_key(&a->die) > die_key(&b->die));
}

void ranges_sort(code_ranges *ranges)
{
    vec_sort(ranges, compare_ranges);
}

struct code_range *ranges_find(const code_ranges *ranges, file_addr address)
{
    size_t low = bisect(at, ranges->len, ranges->items[at].start <= address);
    return low && address < ranges->items[low - 1].end ? &ranges->items[low - 1] : NULL;
}

struct code_range *ranges_twin(const code_ranges *ranges, struct code_range *range)
{
    return range > ranges->items && range[-1].start == range->start ? range - 1 : NULL;
}

static bool may_warn(struct debug *debug)
{
    if (++debug->warnings == WARNINGS_MAX + 1)
        say("%s: more of its debug information cannot be used", image_name(debug->image));
    return debug->warnings <= WARNINGS_MAX;
}

void debug_warn(struct debug *debug, Dwarf_Die *die)
{
    struct unit *unit = debug_unit(debug, die);
    if (!unit->is_broken && may_warn(debug))
        say("%s: the debug information of %s is damaged; its functions go by the calling "
            "convention",
            image_name(debug->image), dwarf_diename(&unit->die) ?: "one source file");
    unit->is_broken = true;
}

static void read_producer(struct unit *unit)
{
    const char *producer = die_string(&unit->die, DW_AT_producer) ?: "";
    const char *clang = strstr(producer, "clang version ");
    unit->is_gcc = text_starts_with(producer, "GNU ");
    unit->is_from_link = unit->is_gcc && strstr(producer, "GIMPLE");
    if (clang)
        unit->llvm_version = strtoul(clang + strlen("clang version "), NULL, 10);
    else if (strstr(producer, "rustc"))
        unit->llvm_version = RUSTC_LLVM_VERSION;
    const char *rustc = strstr(producer, "rustc version 1.");
    if (rustc)
        unit->rust_version = strtoul(rustc + strlen("rustc version 1."), NULL, 10);
    for (const char *option = producer; unit->is_gcc && (option = strstr(option + 1, " -O"));)
        unit->is_optimised = option[3] != '0' && !strstr(producer, " -fno-var-tracking ");

    switch (dwarf_srclang(&unit->die)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case 0x2c: /* C17 */
        unit->is_plain_c = true;
        /* fall through */
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case 0x2a: /* C++17 */
    case 0x2b: /* C++20 */
        unit->language = unit->is_gcc || clang ? LANGUAGE_C : LANGUAGE_OTHER;
        break;
    case DW_LANG_Rust:
        unit->language = LANGUAGE_RUST;
        break;
    case DW_LANG_Go:
        unit->language = LANGUAGE_GO;
        break;
    default:
        unit->is_assembly = dwarf_srclang(&unit->die) == DW_LANG_Mips_Assembler;
        unit->language = LANGUAGE_OTHER;
    }
}

struct unit *debug_unit(struct debug *debug, Dwarf_Die *die)
{
    struct unit *unit = map_get(&debug->units, (uintptr_t)die->cu);
    if (unit)
        return unit;
    unit = ARENA_NEW(&debug->image->arena, struct unit, 1);
    Dwarf_Half version = 0;
    unit->is_broken = !dwarf_cu_die(die->cu, &unit->die, &version, NULL, NULL, NULL, NULL, NULL);
    unit->version = version;
    if (!unit->is_broken)
        read_producer(unit);
    map_put(&debug->units, (uintptr_t)die->cu, unit);
    return unit;
}

struct unit *debug_whole_unit(struct debug *debug, Dwarf_Die *die)
{
    uint8_t type;
    Dwarf_Die split = {0};
    if (dwarf_cu_info(die->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) || type != DW_UT_skeleton)
        return debug_unit(debug, die);
    if (dwarf_cu_info(die->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 && split.addr)
        return debug_unit(debug, &split);
    struct unit *unit = debug_unit(debug, die);
    if (!unit->is_broken && may_warn(debug))
        say("%s: %s is missing or from another build, and .dwp files are not read; its functions "
            "go by the calling convention",
            image_name(debug->image),
            die_string(die, DW_AT_dwo_name) ?: die_string(die, DW_AT_GNU_dwo_name) ?: "a .dwo file");
    unit->is_broken = true;
    return unit;
}

static int next_unit_entry(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *out)
{
    int result;
    while ((result = dwarf_get_units(dwarf, *cursor, cursor, NULL, NULL, out, NULL)) == 0)
        if (out->addr)
            break;
    return result;
}

struct unit *debug_next_unit(struct debug *debug, Dwarf_CU **cursor)
{
    Dwarf_Die die;
    Dwarf *dwarf = *cursor ? dwarf_cu_getdwarf(*cursor) : debug->main.dwarf;
    if (next_unit_entry(dwarf, cursor, &die) == 0)
        return debug_whole_unit(debug, &die);
    *cursor = NULL;
    if (dwarf == debug->main.dwarf && debug->supplement.dwarf &&
        next_unit_entry(debug->supplement.dwarf, cursor, &die) == 0)
        return debug_unit(debug, &die);
    return NULL;
}

struct unit *debug_unit_at(struct debug *debug, file_addr address)
{
    struct code_range *range = ranges_find(&debug->ranges, address);
    return range ? debug_whole_unit(debug, &range->die) : NULL;
}

/* Not from .debug_aranges, which clang leaves out. */
static void find_ranges(struct debug *debug)
{
    Dwarf_CU *cursor = NULL;
    Dwarf_Die die;
    int result;
    while ((result = dwarf_get_units(debug->main.dwarf, cursor, &cursor, NULL, NULL, &die, NULL)) ==
           0) {
        int tag = die.addr ? dwarf_tag(&die) : DW_TAG_invalid;
        debug->has_shared_units |= tag == DW_TAG_partial_unit;
        if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
            ranges_add(debug, &debug->ranges, &die);
        else if (tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit && may_warn(debug))
            say("%s: the debug information of one source file is damaged",
                image_name(debug->image));
    }
    if (result < 0)
        say("%s: its debug information is damaged, and the rest of it is not used",
            image_name(debug->image));
    ranges_sort(&debug->ranges);
}

const struct elf *image_dwarf_elf(struct image *image)
{
    const struct elf *elf = elf_has_dwarf(image->elf) ? image->elf : image_debug_elf(image);
    return elf && elf_has_dwarf(elf) ? elf : NULL;
}

static struct error *debug_open(struct debug *debug, const struct elf *elf)
{
    struct image *image = debug->image;
    AUTO_FREE char *path = elf == image->elf ? xasprintf("%s%s", image->root, image->path)
                                             : xstrdup(image->debug_path);
    TRY(dwarf_file_open(image->unpacked ?: elf, path, &debug->main));
    struct bytes link = elf_section_bytes(elf, elf_section(elf, ".gnu_debugaltlink"));
    if (link.len) {
        debug->supplement_elf = image_supplement(image, elf, path);
        if (!debug->supplement_elf)
            return error_new("it needs %s, which is missing or from another build",
                             elf_string(link, 0));
        TRY(dwarf_file_open(debug->supplement_elf, NULL, &debug->supplement));
        dwarf_setalt(debug->main.dwarf, debug->supplement.dwarf);
        debug->has_shared_units = true;
    }
    find_ranges(debug);
    return NULL;
}

struct debug *image_debug(struct image *image)
{
    const struct elf *elf = image->has_loaded_debug ? NULL : image_dwarf_elf(image);
    if (!elf)
        return image->debug;
    image->has_loaded_debug = true;
    image->debug = NEW(struct debug);
    image->debug->image = image;
    AUTO(error) struct error *err = debug_open(image->debug, elf);
    if (err) {
        say("%s: its debug information cannot be used: %s", image_name(image), err->message);
        debug_free(TAKE(image->debug));
    }
    return image->debug;
}

void debug_free(struct debug *debug)
{
    if (!debug)
        return;
    map_foreach(entry, &debug->units)
        vec_free(&((struct unit *)entry->value)->functions);
    map_foreach(entry, &debug->copies_by_name)
        vec_free((struct function_list *)entry->value);
    map_free(&debug->units);
    map_free(&debug->scopes);
    map_free(&debug->types);
    map_free(&debug->names);
    map_free(&debug->copies);
    map_free(&debug->copies_by_name);
    vec_free(&debug->ranges);
    dwarf_file_close(&debug->main);
    dwarf_file_close(&debug->supplement);
    elf_free(debug->supplement_elf);
    free(debug);
}

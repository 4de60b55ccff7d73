/* Global and static variables: their types, and where they are kept. */
#include "debuginfo/lookup.h"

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

/** Whether the relocation is against this very variable. `type` is the symbol's. */
static bool is_against(const struct variable *variable, const Elf64_Rela *relocation, unsigned type)
{
    const struct symbol_table *table = &variable->image->dynamic_symbols;
    size_t index = ELF64_R_SYM(relocation->r_info);
    if (!index)
        return type == STT_TLS && (uint64_t)relocation->r_addend == variable->address;
    const Elf64_Sym *symbol = index < table->count ? &table->symbols[index] : NULL;
    return symbol && symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == type &&
           symbol->st_value == variable->address;
}

/*
 * A library reaches its variables through words that the loader fills: the executable may hold a
 * copy that it must use instead, and where a thread-local one is depends on what else is loaded.
 */
static void follow_binding(struct variable *variable)
{
    const struct elf *elf = variable->image->elf;
    uint64_t size, alignment;
    bool is_global = variable->storage == STORAGE_ADDRESS;
    if (!is_global && (variable->storage != STORAGE_THREAD ||
                       image_thread_block(variable->image, &size, &alignment)))
        return;
    size_t count;
    const Elf64_Rela *relocations =
        elf_table(elf_bytes_at(elf, elf_dynamic(elf, DT_RELA, 0)), elf_dynamic(elf, DT_RELASZ, 0),
                  sizeof *relocations, &count);
    struct variable bound = *variable;
    for (const Elf64_Rela *each = relocations; each < relocations + count; each++) {
        unsigned kind = ELF64_R_TYPE(each->r_info);
        bool is_own = is_against(variable, each, is_global ? STT_OBJECT : STT_TLS);
        bool has_symbol = ELF64_R_SYM(each->r_info);
        if (is_own && kind == (is_global ? RELOCATION_GOT : RELOCATION_THREAD_OFFSET)) {
            variable->storage = is_global ? STORAGE_SLOT : STORAGE_THREAD_SLOT;
            variable->address = each->r_offset;
            return;
        }
        if (!is_global && kind == RELOCATION_THREAD_MODULE && (is_own || !has_symbol) &&
            !bound.has_offset_slot) {
            bound.storage = STORAGE_THREAD_MODULE;
            bound.address = each->r_offset;
            bound.block_offset = variable->address;
            bound.has_offset_slot = has_symbol;
        }
    }
    *variable = bound;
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
    struct named named = debug ? lookup_near(near, CATEGORY_VARIABLE, name) : (struct named){0};
    if (debug && !named.die.addr)
        named = lookup_anywhere(debug, CATEGORY_VARIABLE, name);
    if (debug && named.die.addr) {
        read_variable(debug, named, arena, out);
        if (!near && out->storage == STORAGE_CONSTANT && out->location.count &&
            out->location.pieces->kind != PIECE_BYTES)
            out->location = location_missing(VALUE_UNKNOWN_PLACE); /* it would need another bias */
        return true;
    }
    named = lookup_near(near, CATEGORY_DECLARED_VARIABLE, name);
    if (debug && named.die.addr && !symbol && !die_flag(&named.die, DW_AT_external)) {
        read_variable(debug, named, arena, out);
        return true;
    }
    if (!symbol)
        return false;
    if (debug && !named.die.addr)
        named = lookup_anywhere(debug, CATEGORY_DECLARED_VARIABLE, name);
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

bool image_has_early_block(struct image *executable, const struct image *library)
{
    size_t count;
    struct image *const *needed = image_likely_libraries(executable, &count);
    bool is_needed = false, has_glibc = false;
    for (size_t i = 0; i < count; i++) {
        is_needed |= image_is_same_file(needed[i], library);
        has_glibc |= image_lookup(needed[i], "gnu_get_libc_version") != 0;
    }
    return is_needed && has_glibc;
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

/* Call frame information, through libdw. */
#include "debuginfo/debug.h"
#include "debuginfo/stack.h"

struct cfi {
    Elf *elf;
    Dwarf_CFI *tables;
    struct map rules; /* address to struct frame_rules */
    bool suits_libunwind;
};

static const struct frame_rules no_rules;

static bool has_search_table(const struct elf *elf)
{
    const Elf64_Phdr *segment = elf_segment(elf, PT_GNU_EH_FRAME);
    struct bytes head = segment ? elf_bytes_at(elf, segment->p_vaddr) : (struct bytes){0};
    return head.len >= 4 && head.data[3] == (DW_EH_PE_datarel | DW_EH_PE_sdata4);
}

static struct cfi *image_cfi(struct image *image)
{
    if (image->cfi)
        return image->cfi;
    struct cfi *cfi = image->cfi = NEW(struct cfi);
    elf_version(EV_CURRENT);
    cfi->elf = elf_memory((char *)image->elf->contents.data, image->elf->contents.len);
    cfi->tables = cfi->elf ? dwarf_getcfi_elf(cfi->elf) : NULL;
    cfi->suits_libunwind = has_search_table(image->elf) && elf_is_at(image->elf, image->path);
    return cfi;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    if (cfi->tables)
        dwarf_cfi_end(cfi->tables);
    elf_end(cfi->elf);
    map_free(&cfi->rules);
    free(cfi);
}

bool image_suits_libunwind(struct image *image)
{
    return image_cfi(image)->suits_libunwind;
}

/** The caller frees it. */
static Dwarf_Frame *frame_at(struct image *image, file_addr pc)
{
    Dwarf_Frame *frame;
    Dwarf_CFI *tables = image_cfi(image)->tables;
    if (tables && dwarf_cfi_addrframe(tables, pc, &frame) == 0)
        return frame;
    struct debug *debug = image_debug(image);
    tables = debug ? dwarf_getcfi(debug->main.dwarf) : NULL;
    return tables && dwarf_cfi_addrframe(tables, pc, &frame) == 0 ? frame : NULL;
}

static const struct formula *address_of(Dwarf_Frame *frame, struct arena *arena)
{
    Dwarf_Op *ops;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &ops, &count))
        return NULL;
    return expression_formula(&(struct expression_context){.arena = arena}, ops, count);
}

const struct formula *image_frame_address(struct image *image, file_addr pc, struct arena *arena,
                                          file_addr *end)
{
    AUTO_FREE Dwarf_Frame *frame = frame_at(image, pc);
    if (frame && end)
        dwarf_frame_info(frame, NULL, end, NULL);
    return address_of(frame, arena);
}

static struct register_rule rule_of(Dwarf_Frame *frame, int reg, struct arena *arena)
{
    static const struct formula frame_address = {FORMULA_REGISTER,
                                                 .number = REGISTER_FRAME_ADDRESS};
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, reg, room, &ops, &count))
        return (struct register_rule){RULE_LOST, NULL};
    if (!count)
        return (struct register_rule){ops ? RULE_LOST : RULE_UNCHANGED, NULL};
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    const struct formula *formula =
        expression_formula(&(struct expression_context){arena, .frame_address = &frame_address},
                           ops, count - is_value);
    if (formula && !is_value && ops->atom != DW_OP_regx)
        formula = arena_copy(
            arena, &(struct formula){FORMULA_LOAD, .number = sizeof(uint64_t), .a = formula},
            sizeof *formula);
    return (struct register_rule){formula ? RULE_FORMULA : RULE_LOST, formula};
}

const struct frame_rules *image_frame_rules(struct image *image, file_addr address, size_t count)
{
    struct cfi *cfi = image_cfi(image);
    const struct frame_rules *known = map_get(&cfi->rules, address);
    if (known)
        return known == &no_rules ? NULL : known;
    AUTO_FREE Dwarf_Frame *frame = frame_at(image, address);
    const struct formula *frame_address = address_of(frame, &image->arena);
    if (!frame_address) {
        map_put(&cfi->rules, address, (void *)&no_rules);
        return NULL;
    }
    struct register_rule *registers = ARENA_NEW(&image->arena, struct register_rule, count);
    for (size_t reg = 0; reg < count; reg++)
        registers[reg] = rule_of(frame, (int)reg, &image->arena);
    struct frame_rules *rules = ARENA_NEW(&image->arena, struct frame_rules, 1);
    *rules = (struct frame_rules){frame_address, registers, false};
    dwarf_frame_info(frame, NULL, NULL, &rules->is_signal_frame);
    map_put(&cfi->rules, address, rules);
    return rules;
}

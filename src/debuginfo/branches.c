/* The places that may call each function, found in one pass over the code. */
#include "debuginfo/private.h"

static void note_slot(struct image *image, file_addr slot, file_addr address)
{
    const struct symbol *symbol = symbol_holding(image, address);
    if (symbol && symbol->function.address == address && !symbol->function.is_local)
        map_put(&image->call_slots, slot, (void *)&symbol->function);
}

/* rustc calls a function of another crate through the GOT, even within one executable. */
static void find_slots(struct image *image)
{
    const struct elf *elf = image->elf;
    const Elf64_Shdr *got = elf_section(elf, ".got");
    if (!got)
        return;
    struct cursor words = cursor_over(elf_section_bytes(elf, got));
    for (file_addr slot = got->sh_addr; words.rest.len >= sizeof slot; slot += sizeof slot)
        note_slot(image, slot, cursor_fixed(&words, sizeof slot));
    struct bytes table = elf_section_bytes(elf, elf_section(elf, ".rela.dyn"));
    size_t count;
    const Elf64_Rela *relocations = elf_table(table, table.len, sizeof *relocations, &count);
    for (size_t i = 0; i < count; i++)
        if (ELF64_R_TYPE(relocations[i].r_info) == RELOCATION_RELATIVE &&
            relocations[i].r_offset - got->sh_addr < got->sh_size)
            note_slot(image, relocations[i].r_offset, relocations[i].r_addend);
}

file_addr image_branch_target(const struct image *image, file_addr target)
{
    const struct function *function = map_get(&image->call_slots, target);
    return function ? function->address : target;
}

static void note_branch(void *context, file_addr from, file_addr target, bool is_slot)
{
    struct image *image = context;
    address_list *list =
        map_get(&image->branches, is_slot ? image_branch_target(image, target) : target);
    if (list)
        vec_push(list, from);
}

const file_addr *function_branches(const struct function *function, branch_finder *finder,
                                   size_t *count)
{
    struct image *image = function->image;
    if (!image->has_branches) {
        image_load_symbols(image);
        find_slots(image);
        vec_foreach(symbol, &image->symbols)
            map_put(&image->branches, (*symbol)->function.address,
                    ARENA_NEW(&image->arena, address_list, 1));
        vec_foreach(segment, &image->segments)
            if (segment->executable)
                finder(image_bytes_at(image, segment->address), segment->address, note_branch,
                       image);
        image->has_branches = true;
    }
    const address_list *list = map_get(&image->branches, function->address);
    *count = list ? list->len : 0;
    return list ? list->items : NULL;
}

/*
 * Handing a file to libdw. It cannot read sections compressed with zstd, and inflates the others by
 * writing to the file's mapping, so it gets an unpacked copy of just the sections that matter.
 */
#include "debuginfo/debug.h"
#include "debuginfo/debug_file.h"

#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

enum {
    COMPRESSED_WITH_ZSTD = 2,
    RATIO_MAX = 4096, /* far more than DWARF ever shrinks by */
};

static const char *const wanted_sections[] = {
    ".debug_info",     ".debug_abbrev", ".debug_str",      ".debug_str_offsets", ".debug_line",
    ".debug_line_str", ".debug_loc",    ".debug_loclists", ".debug_ranges",      ".debug_rnglists",
    ".debug_addr",     ".debug_types",  ".debug_frame",
};

struct packed {
    struct bytes data;
    unsigned method; /* 0 for none */
    uint64_t size;
};

static struct packed find_section(const struct elf *elf, const char *name)
{
    const Elf64_Shdr *section = elf_section(elf, name);
    struct cursor cursor = cursor_over(elf_section_bytes(elf, section));
    struct packed packed = {.size = cursor.rest.len};
    if (!section) {
        AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);
        cursor = cursor_over(elf_section_bytes(elf, elf_section(elf, old_name)));
        packed.method = cursor_bytes(&cursor, strlen("ZLIB")).len ? ELFCOMPRESS_ZLIB : 0;
        packed.size = __builtin_bswap64(cursor_fixed(&cursor, 8));
    } else if (section->sh_flags & SHF_COMPRESSED) {
        packed.method = (uint32_t)cursor_fixed(&cursor, 8);
        packed.size = cursor_fixed(&cursor, 8);
        cursor_fixed(&cursor, 8);
    }
    packed.data = cursor.rest;
    return packed;
}

static bool is_plausible(struct packed packed)
{
    return packed.size / RATIO_MAX <= packed.data.len && packed.size <= UINT32_MAX;
}

static bool unpack(struct packed packed, struct buffer *out)
{
    if (!packed.method) {
        buffer_add(out, packed.data.data, packed.data.len);
        return true;
    }
    if (!is_plausible(packed))
        return false;
    uint8_t *room = buffer_extend(out, packed.size);
    uLongf size = packed.size;
    if (packed.method == COMPRESSED_WITH_ZSTD)
        return ZSTD_decompress(room, size, packed.data.data, packed.data.len) == size;
    return packed.method == ELFCOMPRESS_ZLIB &&
           uncompress(room, &size, packed.data.data, packed.data.len) == Z_OK &&
           size == packed.size;
}

struct bytes section_unpack(const struct elf *elf, const char *name, struct buffer *storage)
{
    struct packed packed = find_section(elf, name);
    if (!packed.method)
        return packed.data;
    return unpack(packed, storage) ? buffer_bytes(storage) : (struct bytes){0};
}

static bool is_compressed(const struct elf *elf)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].sh_flags & SHF_COMPRESSED ||
            strstr(elf_section_name(elf, &elf->sections[i]), ".zdebug"))
            return true;
    return false;
}

static struct error *unpack_file(const struct elf *elf, struct elf **out)
{
    /* The null section, the wanted ones, and their names. */
    struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[COUNT(wanted_sections) + 2];
    } head = {.header = *elf->header};
    SCOPED(buffer) struct buffer file = {0}, names = {0};
    buffer_extend(&file, sizeof head);
    buffer_add_byte(&names, 0);
    size_t count = 1;
    for (size_t i = 0; i < COUNT(wanted_sections); i++) {
        size_t start = file.len;
        if (!unpack(find_section(elf, wanted_sections[i]), &file))
            return error_new("%s cannot be decompressed", wanted_sections[i]);
        if (file.len == start)
            continue;
        head.sections[count++] = (Elf64_Shdr){.sh_name = names.len,
                                              .sh_type = SHT_PROGBITS,
                                              .sh_offset = start,
                                              .sh_size = file.len - start};
        buffer_add(&names, wanted_sections[i], strlen(wanted_sections[i]) + 1);
    }
    head.sections[count] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = file.len, .sh_size = names.len};
    buffer_add(&file, names.items, names.len);
    head.header.e_phoff = head.header.e_phnum = 0;
    head.header.e_shoff = sizeof head.header;
    head.header.e_shstrndx = count;
    head.header.e_shnum = count + 1;
    memcpy(file.items, &head, sizeof head);
    *out = elf_adopt(&file);
    return NULL;
}

struct unpacking {
    struct image *image;
    const struct elf *packed;
    struct elf *unpacked;
};

struct unpacking *unpacking_new(struct image *image)
{
    const struct elf *elf =
        image->has_loaded_debug || image->unpacked ? NULL : image_dwarf_elf(image);
    struct unpacking unpacking = {image, elf, NULL};
    return elf && is_compressed(elf) ? xmemdup(&unpacking, sizeof unpacking) : NULL;
}

/* A failure comes again at the first use, and is said then. */
void unpacking_run(struct unpacking *unpacking)
{
    error_free(unpack_file(unpacking->packed, &unpacking->unpacked));
}

void unpacking_finish(struct unpacking *unpacking)
{
    struct image *image = unpacking->image;
    if (!image->has_loaded_debug && !image->unpacked)
        image->unpacked = TAKE(unpacking->unpacked);
    elf_free(unpacking->unpacked);
    free(unpacking);
}

static void relocate_section(const struct elf *elf, const Elf64_Shdr *table, struct buffer *copy)
{
    struct symbol_table symbols = elf_symbols(elf, SHT_SYMTAB);
    const Elf64_Shdr *section = &elf->sections[table->sh_info];
    size_t count, size = elf_section_bytes(elf, section).len;
    const Elf64_Rela *relocations =
        elf_table(elf_section_bytes(elf, table), SIZE_MAX, sizeof *relocations, &count);
    for (size_t i = 0; i < count && !(section->sh_flags & SHF_COMPRESSED); i++) {
        const Elf64_Rela *relocation = &relocations[i];
        size_t index = ELF64_R_SYM(relocation->r_info);
        if (ELF64_R_TYPE(relocation->r_info) != RELOCATION_OFFSET || index >= symbols.count ||
            size < sizeof(uint32_t) || relocation->r_offset > size - sizeof(uint32_t))
            continue;
        uint32_t offset = symbols.symbols[index].st_value + relocation->r_addend;
        memcpy(copy->items + section->sh_offset + relocation->r_offset, &offset, sizeof offset);
    }
}

/* In an object file, which --types can name, the offsets between sections are yet to be filled in.
 */
static struct error *relocate_file(const struct elf *elf, struct elf **out)
{
    if (is_compressed(elf))
        return error_new("it is compressed and not linked; build it without -gz");
    struct buffer copy = {xmemdup(elf->contents.data, elf->contents.len), .len = elf->contents.len};
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].sh_type == SHT_RELA && elf->sections[i].sh_info < elf->section_count &&
            !(elf->sections[elf->sections[i].sh_info].sh_flags & SHF_ALLOC))
            relocate_section(elf, &elf->sections[i], &copy);
    *out = elf_adopt(&copy);
    return *out ? NULL : error_new("its relocations are damaged");
}

struct error *dwarf_file_open(const struct elf *elf, const char *path, struct dwarf_file *out)
{
    *out = (struct dwarf_file){0};
    if (elf->header->e_type == ET_REL)
        TRY(relocate_file(elf, &out->unpacked));
    else if (is_compressed(elf))
        TRY(unpack_file(elf, &out->unpacked));
    out->view = out->unpacked ? out->unpacked : elf;
    elf_version(EV_CURRENT);
    AUTO_FD int fd = path && elf_is_at(out->view, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    out->elf = fd >= 0 ? elf_begin(fd, ELF_C_READ_MMAP, NULL)
                       : elf_memory((char *)out->view->contents.data, out->view->contents.len);
    out->dwarf = out->elf ? dwarf_begin_elf(out->elf, DWARF_C_READ, NULL) : NULL;
    if (out->elf)
        elf_cntl(out->elf, ELF_C_FDDONE);
    return out->dwarf ? NULL : error_new("%s", out->elf ? dwarf_errmsg(-1) : elf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    elf_free(file->unpacked);
}

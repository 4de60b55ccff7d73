#include "debuginfo/elf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    VERSION_HIDDEN = 0x8000
};

static struct bytes part_of(struct bytes whole, uint64_t offset, uint64_t size)
{
    if (offset >= whole.len)
        return (struct bytes){0};
    return bytes_of(whole.data + offset, size < whole.len - offset ? size : whole.len - offset);
}

const void *elf_table(struct bytes bytes, uint64_t size, size_t entry_size, size_t *count)
{
    bool aligned = (uintptr_t)bytes.data % sizeof(uint64_t) == 0;
    *count = aligned ? (size < bytes.len ? size : bytes.len) / entry_size : 0;
    return *count ? bytes.data : NULL;
}

static struct error *check_header(struct bytes contents)
{
    const Elf64_Ehdr *header = (const void *)contents.data;
    if (contents.len < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_new("not an ELF file");
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return error_new("a 32-bit program, and ptracer traces only 64-bit ones");
    if (header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_machine != ELF_MACHINE)
        return error_new("built for another kind of processor");
    return NULL;
}

static void find_sections(struct elf *elf)
{
    const Elf64_Ehdr *header = elf->header;
    if (!header->e_shoff || header->e_shentsize != sizeof(Elf64_Shdr))
        return;
    size_t fitting;
    const Elf64_Shdr *sections = elf_table(part_of(elf->contents, header->e_shoff, SIZE_MAX),
                                           SIZE_MAX, sizeof *sections, &fitting);
    if (!sections)
        return;
    /* Numbers too large for the header are kept in the first section. */
    size_t count = header->e_shnum ? header->e_shnum : sections->sh_size;
    size_t names = header->e_shstrndx == SHN_XINDEX ? sections->sh_link : header->e_shstrndx;
    elf->sections = sections;
    elf->section_count = count < fitting ? count : fitting;
    if (names < elf->section_count)
        elf->section_names = elf_section_bytes(elf, &sections[names]);
}

static struct error *elf_new(struct bytes contents, bool is_mapped, struct elf **out)
{
    AUTO(elf) struct elf *elf = NEW(struct elf);
    elf->contents = contents;
    elf->is_mapped = is_mapped;
    TRY(check_header(contents));
    elf->header = (const void *)contents.data;
    if (elf->header->e_phentsize == sizeof(Elf64_Phdr))
        elf->segments = elf_table(part_of(contents, elf->header->e_phoff, SIZE_MAX),
                                  elf->header->e_phnum * sizeof(Elf64_Phdr), sizeof(Elf64_Phdr),
                                  &elf->segment_count);
    find_sections(elf);
    *out = TAKE(elf);
    return NULL;
}

struct error *elf_map(int fd, struct elf **out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno("cannot read it");
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return error_new("not an ELF file");
    void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_errno("cannot map it");
    TRY(elf_new(bytes_of(data, status.st_size), true, out));
    (*out)->device = status.st_dev;
    (*out)->inode = status.st_ino;
    return NULL;
}

bool elf_is_at(const struct elf *elf, const char *path)
{
    struct stat status;
    return elf->is_mapped && stat(path, &status) == 0 && status.st_dev == elf->device &&
           status.st_ino == elf->inode;
}

struct elf *elf_map_path(const char *path)
{
    /* A target chooses some of these paths, and opening a device can have effects. */
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct elf *elf = NULL;
    if (fd >= 0)
        error_free(elf_map(fd, &elf));
    return elf;
}

struct elf *elf_adopt(struct buffer *contents)
{
    struct elf *elf = NULL;
    error_free(elf_new(buffer_bytes(contents), false, &elf));
    *contents = (struct buffer){0};
    return elf;
}

void elf_free(struct elf *elf)
{
    if (!elf)
        return;
    if (elf->is_mapped)
        munmap((void *)elf->contents.data, elf->contents.len);
    else
        free((void *)elf->contents.data);
    free(elf);
}

const Elf64_Phdr *elf_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].p_type == type)
            return &elf->segments[i];
    return NULL;
}

const char *elf_string(struct bytes table, uint64_t offset)
{
    if (offset >= table.len)
        return "";
    const char *text = (const char *)table.data + offset;
    return !table.data[table.len - 1] || memchr(text, 0, table.len - offset) ? text : "";
}

const char *elf_section_name(const struct elf *elf, const Elf64_Shdr *section)
{
    return elf_string(elf->section_names, section->sh_name);
}

const Elf64_Shdr *elf_section(const struct elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (strcmp(elf_section_name(elf, &elf->sections[i]), name) == 0)
            return &elf->sections[i];
    return NULL;
}

struct bytes elf_section_bytes(const struct elf *elf, const Elf64_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (struct bytes){0};
    return part_of(elf->contents, section->sh_offset, section->sh_size);
}

static struct bytes segment_bytes(const struct elf *elf, const Elf64_Phdr *segment)
{
    return segment ? part_of(elf->contents, segment->p_offset, segment->p_filesz)
                   : (struct bytes){0};
}

struct bytes elf_bytes_at(const struct elf *elf, file_addr address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return part_of(segment_bytes(elf, segment), address - segment->p_vaddr, SIZE_MAX);
    }
    return (struct bytes){0};
}

static struct bytes build_id_among(struct bytes notes, uint64_t alignment)
{
    size_t mask = alignment == 8 ? 7 : 3;
    struct cursor cursor = cursor_over(notes);
    while (cursor.rest.len) {
        size_t name_size = cursor_fixed(&cursor, 4), size = cursor_fixed(&cursor, 4);
        uint64_t type = cursor_fixed(&cursor, 4);
        struct bytes name = cursor_bytes(&cursor, name_size);
        cursor_bytes(&cursor, (cursor.rest.len - notes.len) & mask);
        struct bytes id = cursor_bytes(&cursor, size);
        if (!cursor.failed && type == NT_GNU_BUILD_ID && name.len == sizeof ELF_NOTE_GNU &&
            memcmp(name.data, ELF_NOTE_GNU, name.len) == 0)
            return id;
        cursor_bytes(&cursor, -size & mask);
    }
    return (struct bytes){0};
}

struct bytes elf_build_id(const struct elf *elf, file_addr *where)
{
    /* In a debug file only the sections can be trusted, and a program may have none. */
    const Elf64_Shdr *section = elf_section(elf, ".note.gnu.build-id");
    struct bytes notes = elf_section_bytes(elf, section);
    struct bytes id = build_id_among(notes, 4);
    file_addr base = section ? section->sh_addr : 0;
    for (size_t i = 0; i < elf->segment_count && !id.len; i++) {
        if (elf->segments[i].p_type != PT_NOTE)
            continue;
        notes = segment_bytes(elf, &elf->segments[i]);
        id = build_id_among(notes, elf->segments[i].p_align);
        base = elf->segments[i].p_vaddr;
    }
    if (where)
        *where = id.len ? base + (id.data - notes.data) : 0;
    return id;
}

uint64_t elf_dynamic(const struct elf *elf, int64_t tag, size_t skip)
{
    size_t count;
    const Elf64_Dyn *entries = elf_table(segment_bytes(elf, elf_segment(elf, PT_DYNAMIC)), SIZE_MAX,
                                         sizeof *entries, &count);
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == tag && skip-- == 0)
            return entries[i].d_un.d_val;
    return 0;
}

static struct bytes dynamic_bytes(const struct elf *elf, int64_t tag)
{
    file_addr address = elf_dynamic(elf, tag, 0);
    return address ? elf_bytes_at(elf, address) : (struct bytes){0};
}

/* Nothing states how many dynamic symbols there are, but the hash tables cover them all. */
static size_t count_dynamic_symbols(const struct elf *elf)
{
    struct cursor table = cursor_over(dynamic_bytes(elf, DT_HASH));
    if (table.rest.len) {
        cursor_fixed(&table, 4);
        return cursor_fixed(&table, 4);
    }
    table = cursor_over(dynamic_bytes(elf, DT_GNU_HASH));
    size_t buckets = cursor_fixed(&table, 4), first_hashed = cursor_fixed(&table, 4);
    size_t filter_words = cursor_fixed(&table, 4), last = 0;
    cursor_bytes(&table, 4 + filter_words * sizeof(uint64_t));
    for (size_t i = 0; i < buckets && !table.failed; i++) {
        size_t chain = cursor_fixed(&table, 4);
        last = chain > last ? chain : last;
    }
    if (last < first_hashed) {
        /* With nothing hashed, `first_hashed` can be 1. Linkers put the names next. */
        file_addr symbols = elf_dynamic(elf, DT_SYMTAB, 0), names = elf_dynamic(elf, DT_STRTAB, 0);
        return first_hashed <= 1 && names > symbols ? (names - symbols) / sizeof(Elf64_Sym)
                                                    : first_hashed;
    }
    cursor_bytes(&table, (last - first_hashed) * 4);
    while (!(cursor_fixed(&table, 4) & 1) && !table.failed)
        last++;
    return last + 1;
}

struct symbol_table elf_symbols(const struct elf *elf, uint32_t type)
{
    struct symbol_table table = {0};
    if (type == SHT_DYNSYM)
        table.versions = dynamic_bytes(elf, DT_VERSYM);
    for (size_t i = 0; i < elf->section_count; i++) {
        const Elf64_Shdr *section = &elf->sections[i];
        if (section->sh_type != type || section->sh_link >= elf->section_count)
            continue;
        table.symbols =
            elf_table(elf_section_bytes(elf, section), SIZE_MAX, sizeof(Elf64_Sym), &table.count);
        table.names = elf_section_bytes(elf, &elf->sections[section->sh_link]);
        return table;
    }
    if (type == SHT_DYNSYM) {
        table.symbols =
            elf_table(dynamic_bytes(elf, DT_SYMTAB), count_dynamic_symbols(elf) * sizeof(Elf64_Sym),
                      sizeof(Elf64_Sym), &table.count);
        table.names = part_of(dynamic_bytes(elf, DT_STRTAB), 0, elf_dynamic(elf, DT_STRSZ, 0));
    }
    return table;
}

bool symbol_is_superseded(const struct symbol_table *table, size_t index)
{
    struct cursor version = cursor_over(part_of(table->versions, index * 2, 2));
    if (version.rest.len)
        return cursor_fixed(&version, 2) & VERSION_HIDDEN;
    const char *at = strchr(elf_string(table->names, table->symbols[index].st_name), '@');
    return at && at[1] != '@';
}

const Elf64_Sym *symbol_find(const struct symbol_table *table, const char *name, unsigned type)
{
    const Elf64_Sym *found = NULL;
    size_t len = strlen(name);
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != type || symbol->st_shndx == SHN_UNDEF)
            continue;
        const char *own = elf_string(table->names, symbol->st_name);
        if (own[0] != name[0] || strncmp(own, name, len) != 0 || (own[len] && own[len] != '@'))
            continue;
        if (!symbol_is_superseded(table, i) && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL)
            return symbol;
        found = found ? found : symbol;
    }
    return found;
}

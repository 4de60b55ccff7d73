#include "debuginfo/private.h"

#include <fcntl.h>

static int compare_segments(const void *left, const void *right)
{
    const struct segment *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

struct error *image_open(int fd, const char *path, const char *root,
                         const struct image_options *options, struct image **out)
{
    struct elf *elf;
    TRY(error_wrap(elf_map(fd, &elf), "%s", path));
    struct image *image = NEW(struct image);
    image->elf = elf;
    image->path = xstrdup(path);
    image->root = xstrdup(root);
    image->options = options;
    image->dynamic_symbols = elf_symbols(elf, SHT_DYNSYM);
    image->own_symbols = elf_symbols(elf, SHT_SYMTAB);
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *header = &elf->segments[i];
        if (header->p_type == PT_LOAD)
            vec_push(&image->segments,
                     (struct segment){header->p_vaddr, header->p_offset, header->p_filesz,
                                      header->p_memsz, header->p_flags & PF_X});
    }
    vec_sort(&image->segments, compare_segments);
    *out = image;
    return NULL;
}

struct image *image_open_among(const char *directories, const char *name,
                               const struct image_options *options)
{
    struct image *image = NULL;
    for (const char *at = strchr(name, '/') ? "" : directories; at && !image;) {
        size_t len = strcspn(at, ":");
        AUTO_FREE char *path = xasprintf("%.*s%s%s", (int)len, at, len ? "/" : "", name);
        AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        AUTO_FREE char *real = fd >= 0 ? realpath(path, NULL) : NULL;
        if (real)
            error_free(image_open(fd, real, "", options, &image));
        at = at[len] ? at + len + 1 : NULL;
    }
    return image;
}

/** Where the loader is likely to look. */
static char *library_directories(const struct image *program)
{
    const char *own =
        elf_string(program->dynamic_symbols.names, elf_dynamic(program->elf, DT_RUNPATH, 0)
                                                       ?: elf_dynamic(program->elf, DT_RPATH, 0));
    struct buffer list = {0};
    for (const char *origin; (origin = strstr(own, "$ORIGIN")); own = origin + strlen("$ORIGIN"))
        buffer_printf(&list, "%.*s%.*s.", (int)(origin - own), own,
                      (int)(image_name(program) - program->path), program->path);
    buffer_printf(&list, "%s:%s:/usr/local/lib:/lib/x86_64-linux-gnu:/lib64:/lib", own,
                  getenv("LD_LIBRARY_PATH") ?: "");
    buffer_add_byte(&list, 0);
    return (char *)list.items;
}

struct image *const *image_likely_libraries(struct image *image, size_t *count)
{
    AUTO_FREE char *directories = library_directories(image);
    for (uint64_t i = 0, name;
         !image->has_libraries && (name = elf_dynamic(image->elf, DT_NEEDED, i)); i++) {
        struct image *library = image_open_among(
            directories, elf_string(image->dynamic_symbols.names, name), image->options);
        if (library)
            vec_push(&image->libraries, library);
    }
    image->has_libraries = true;
    *count = image->libraries.len;
    return image->libraries.items;
}

bool image_is_same_file(const struct image *a, const struct image *b)
{
    return a == b || (a->elf->device == b->elf->device && a->elf->inode == b->elf->inode);
}

void image_free(struct image *image)
{
    if (!image)
        return;
    vec_foreach(library, &image->libraries)
        image_free(*library);
    vec_free(&image->libraries);
    cfi_free(image->cfi);
    debug_free(image->debug);
    map_foreach(entry, &image->branches)
        vec_free((address_list *)entry->value);
    map_free(&image->branches);
    map_free(&image->call_slots);
    map_free(&image->places);
    elf_free(image->elf);
    elf_free(image->debug_elf);
    elf_free(image->mini_elf);
    elf_free(image->unpacked);
    vec_free(&image->segments);
    vec_free(&image->bindings);
    vec_free(&image->frames);
    vec_free(&image->symbols);
    vec_free(&image->imports);
    map_free(&image->unnamed);
    arena_free(&image->arena);
    free(image->debug_path);
    free(image->debug_trouble);
    free(image->path);
    free(image->root);
    free(image);
}

const char *image_path(const struct image *image)
{
    return image->path;
}

const char *image_name(const struct image *image)
{
    const char *slash = strrchr(image->path, '/');
    return slash ? slash + 1 : image->path;
}

struct bytes image_build_id(const struct image *image, file_addr *where)
{
    return elf_build_id(image->elf, where);
}

bool image_has_section(struct image *image, const char *name)
{
    return elf_section(image->elf, name);
}

bool image_is_go(struct image *image)
{
    return image_has_section(image, ".go.buildinfo") || image_has_section(image, ".gopclntab") ||
           image_has_section(image, ".note.go.buildid");
}

const struct segment *image_segments(const struct image *image, size_t *count)
{
    *count = image->segments.len;
    return image->segments.items;
}

bool image_is_code(const struct image *image, file_addr address)
{
    vec_foreach(segment, &image->segments)
        if (segment->executable && address - segment->address < segment->memory_size)
            return true;
    return false;
}

struct bytes image_bytes_at(const struct image *image, file_addr address)
{
    return elf_bytes_at(image->elf, address);
}

file_addr image_lookup(struct image *image, const char *symbol)
{
    const Elf64_Sym *found = symbol_find(&image->dynamic_symbols, symbol, STT_FUNC);
    if (!found)
        found = symbol_find(&image->own_symbols, symbol, STT_FUNC);
    return found ? found->st_value : 0;
}

bool image_code_extent(struct image *image, file_addr address, struct span *out)
{
    const struct symbol *symbol = symbol_holding(image, address);
    if (!symbol || !symbol->function.size)
        return image_frame_extent(image, address, out);
    file_addr start = symbol->function.address;
    *out = (struct span){start, start + symbol->function.size};
    return true;
}

static void add_binding(struct image *image, const Elf64_Rela *relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    struct binding binding = {.slot = relocation->r_offset};
    if (type == RELOCATION_RESOLVED) {
        binding.resolver = relocation->r_addend;
        vec_push(&image->bindings, binding);
        return;
    }
    size_t index = ELF64_R_SYM(relocation->r_info);
    if (!index || index >= image->dynamic_symbols.count || relocation->r_addend ||
        (type != RELOCATION_CALL_SLOT && type != RELOCATION_GOT && type != RELOCATION_ABSOLUTE))
        return;
    const Elf64_Sym *symbol = &image->dynamic_symbols.symbols[index];
    unsigned kind = ELF64_ST_TYPE(symbol->st_info);
    binding.symbol = elf_string(image->dynamic_symbols.names, symbol->st_name);
    binding.is_call_slot = type == RELOCATION_CALL_SLOT;
    binding.is_import = type != RELOCATION_ABSOLUTE && symbol->st_shndx == SHN_UNDEF;
    if (binding.is_call_slot || kind == STT_FUNC || kind == STT_GNU_IFUNC)
        vec_push(&image->bindings, binding);
}

static void add_bindings(struct image *image, file_addr table, uint64_t size)
{
    size_t count;
    const Elf64_Rela *relocations =
        elf_table(image_bytes_at(image, table), size, sizeof *relocations, &count);
    for (size_t i = 0; i < count; i++)
        add_binding(image, &relocations[i]);
}

static void load_bindings(struct image *image)
{
    const struct elf *elf = image->elf;
    if (!elf_segment(elf, PT_DYNAMIC)) {
        for (size_t i = 0; i < elf->section_count; i++)
            if (elf->sections[i].sh_type == SHT_RELA && elf->sections[i].sh_flags & SHF_ALLOC)
                add_bindings(image, elf->sections[i].sh_addr, elf->sections[i].sh_size);
        return;
    }
    file_addr data = elf_dynamic(elf, DT_RELA, 0), calls = elf_dynamic(elf, DT_JMPREL, 0);
    uint64_t data_size = elf_dynamic(elf, DT_RELASZ, 0);
    /* The relative ones come first, and in a large program are nearly all. */
    uint64_t relative = elf_dynamic(elf, DT_RELACOUNT, 0) * sizeof(Elf64_Rela);
    if (relative <= data_size)
        add_bindings(image, data + relative, data_size - relative);
    if (calls - data >= data_size)
        add_bindings(image, calls, elf_dynamic(elf, DT_PLTRELSZ, 0));
}

const struct binding *image_bindings(struct image *image, size_t *count)
{
    if (!image->has_bindings)
        load_bindings(image);
    image->has_bindings = true;
    *count = image->bindings.len;
    return image->bindings.items;
}

bool image_has_text_relocations(const struct image *image)
{
    return elf_dynamic(image->elf, DT_FLAGS, 0) & DF_TEXTREL;
}

const struct binding *image_import(struct image *image, const char *symbol)
{
    size_t count;
    const struct binding *bindings = image_bindings(image, &count);
    for (size_t i = 0; i < count; i++)
        if (bindings[i].is_import && strcmp(bindings[i].symbol, symbol) == 0)
            return &bindings[i];
    return NULL;
}

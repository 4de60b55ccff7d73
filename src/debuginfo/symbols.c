/* The index of an image's functions, merged from all of its symbol tables. */
#include "debuginfo/private.h"

#include <inttypes.h>
#include <stdio.h>

uint64_t name_identity(const char *base)
{
    return map_hash(base, strlen(base)) | 1;
}

static const char *without_version(struct image *image, const char *name)
{
    const char *at = strchr(name, '@');
    return at ? arena_strndup(&image->arena, name, at - name) : name;
}

static void add_table(struct image *image, struct symbol_table table)
{
    bool is_go = image_is_go(image); /* whose dots are part of its names */
    uint32_t file = 0;
    for (size_t i = 0; i < table.count; i++) {
        const Elf64_Sym *entry = &table.symbols[i];
        unsigned type = ELF64_ST_TYPE(entry->st_info), binding = ELF64_ST_BIND(entry->st_info);
        file += type == STT_FILE;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry->st_shndx == SHN_UNDEF ||
            !image_is_code(image, entry->st_value))
            continue;
        const char *name = elf_string(table.names, entry->st_name);
        name = is_go ? name : without_version(image, name);
        if (!name[0])
            continue;
        struct suffix suffix = is_go ? (struct suffix){.at = strlen(name)} : symbol_suffix(name);
        struct symbol *symbol = ARENA_NEW(&image->arena, struct symbol, 1);
        symbol->base = name[suffix.at] ? arena_strndup(&image->arena, name, suffix.at) : name;
        symbol->is_fragment = suffix.is_fragment;
        symbol->is_superseded = symbol_is_superseded(&table, i);
        symbol->file = binding == STB_LOCAL ? file : 0;
        symbol->order = image->symbols.len;
        symbol->function = (struct function){
            .image = image,
            .kind = type == STT_FUNC ? FUNCTION_PLAIN : FUNCTION_IFUNC,
            .address = entry->st_value,
            .size = entry->st_size,
            .symbol = name,
            .identity = name_identity(symbol->base),
            .is_part = suffix.is_part,
            .is_clone = suffix.is_clone,
            .is_local = binding == STB_LOCAL,
            .is_weak = binding == STB_WEAK,
            .names[NAME_RAW] = symbol->base,
        };
        vec_push(&image->symbols, symbol);
    }
}

#define ORDER_BY(a, b) \
    if ((a) != (b))    \
    return (a) < (b) ? -1 : 1

/* Of several names for one address, the best is the one that a programmer would write. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = *(struct symbol *const *)left, *b = *(struct symbol *const *)right;
    ORDER_BY(a->function.address, b->function.address);
    ORDER_BY(a->function.kind, b->function.kind);
    ORDER_BY(a->function.is_local, b->function.is_local);
    ORDER_BY(a->is_superseded, b->is_superseded);
    ORDER_BY(strspn(a->base, "_"), strspn(b->base, "_"));
    ORDER_BY(strlen(a->base), strlen(b->base));
    int order = strcmp(a->base, b->base);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static bool same_code(const struct symbol *a, const struct symbol *b)
{
    return a->function.address == b->function.address && a->function.kind == b->function.kind;
}

/* A clone is named after just one of its function's aliases, and must be known to all. */
static void share_identities(struct symbol **group, size_t count, const struct map *cloned)
{
    for (size_t i = 0; i < count; i++)
        if (map_get(cloned, group[i]->function.identity))
            for (size_t j = 0; j < count; j++)
                group[j]->function.identity = group[i]->function.identity;
}

static void sort_symbols(struct image *image)
{
    SCOPED(map) struct map cloned = {0};
    vec_foreach(symbol, &image->symbols)
        if ((*symbol)->function.is_clone)
            map_put(&cloned, (*symbol)->function.identity, *symbol);
    vec_sort(&image->symbols, compare_symbols);

    struct symbol **symbols = image->symbols.items;
    size_t kept = 0;
    for (size_t i = 0; i < image->symbols.len;) {
        SCOPED(map) struct map names = {0};
        size_t first = kept;
        symbols[kept++] = symbols[i++];
        for (; i < image->symbols.len && same_code(symbols[first], symbols[i]); i++) {
            struct symbol *symbol = symbols[i];
            if (symbol->function.size > symbols[first]->function.size)
                symbols[first]->function.size = symbol->function.size;
            if (strcmp(symbol->base, symbols[first]->base) == 0 ||
                map_get(&names, name_identity(symbol->base)))
                continue;
            map_put(&names, name_identity(symbol->base), symbol);
            symbols[kept++] = symbol;
        }
        if (kept - first > 1)
            share_identities(symbols + first, kept - first, &cloned);
    }
    image->symbols.len = kept;
    for (size_t i = 0; i < kept; i++)
        symbols[i]->order = i;
}

static void add_file(struct image *image, const struct elf *elf)
{
    if (elf)
        add_table(image, elf_symbols(elf, SHT_SYMTAB));
}

void image_load_symbols(struct image *image)
{
    if (image->has_symbols)
        return;
    image->has_symbols = true;
    add_table(image, image->dynamic_symbols);
    add_table(image, image->own_symbols);
    if (!image->own_symbols.count)
        add_file(image, image_debug_elf(image) ?: image_mini_elf(image));
    sort_symbols(image);
}

void image_reload_symbols(struct image *image)
{
    if (!image->has_symbols || image->own_symbols.count)
        return;
    add_file(image, image_debug_elf(image));
    sort_symbols(image);
}

const struct symbol *symbol_holding(struct image *image, file_addr address)
{
    image_load_symbols(image);
    struct symbol **symbols = image->symbols.items;
    size_t low = bisect(at, image->symbols.len, symbols[at]->function.address <= address);
    if (!low--)
        return NULL;
    file_addr start = symbols[low]->function.address;
    while (low && symbols[low - 1]->function.address == start)
        low--;
    uint64_t size = symbols[low]->function.size;
    struct span frame;
    if (!size && image_frame_extent(image, address, &frame) && frame.start == start)
        size = frame.end - start;
    return address == start || address - start < size ? symbols[low] : NULL;
}

struct symbol *const *symbols_at(struct image *image, file_addr address, size_t *count)
{
    const struct symbol *best = symbol_holding(image, address);
    *count = 0;
    if (!best || best->function.address != address)
        return NULL;
    struct symbol **symbols = image->symbols.items + best->order;
    while (best->order + *count < image->symbols.len && same_code(best, symbols[*count]))
        ++*count;
    return symbols;
}

static const struct function *owner_of_fragment(struct image *image, const struct symbol *fragment)
{
    const char *name = fragment->function.symbol;
    size_t len = strstr(name + strlen(fragment->base), ".cold") - name;
    const struct function *owner = NULL;
    vec_foreach(each, &image->symbols) {
        const struct symbol *symbol = *each;
        if (symbol->is_fragment || strncmp(symbol->function.symbol, name, len) != 0 ||
            symbol->function.symbol[len])
            continue;
        if (!owner || symbol->file == fragment->file)
            owner = &symbol_holding(image, symbol->function.address)->function;
    }
    return owner;
}

const struct function *function_holding(struct image *image, file_addr address)
{
    const struct symbol *symbol = symbol_holding(image, address);
    if (!symbol)
        return NULL;
    return symbol->is_fragment ? owner_of_fragment(image, symbol) : &symbol->function;
}

void functions_all(struct image *image, struct function_list *out)
{
    image_load_symbols(image);
    vec_foreach(symbol, &image->symbols)
        if (!(*symbol)->is_fragment)
            vec_push(out, &(*symbol)->function);
}

void functions_named(struct image *image, const char *name, struct function_list *out)
{
    image_load_symbols(image);
    struct name_query query = name_query(name);
    const struct symbol *last = NULL;
    vec_foreach(each, &image->symbols) {
        const struct symbol *symbol = *each;
        if (symbol->is_fragment || (last && same_code(last, symbol)) ||
            !name_query_matches(&query, &symbol->function))
            continue;
        vec_push(out, &symbol->function);
        last = symbol;
    }
}

static void load_imports(struct image *image)
{
    SCOPED(map) struct map seen = {0};
    size_t count;
    const struct binding *bindings = image_bindings(image, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = bindings[i].symbol;
        if (!bindings[i].is_import || !name[0] || map_get(&seen, name_identity(name)))
            continue;
        struct function *function = ARENA_NEW(&image->arena, struct function, 1);
        *function = (struct function){.image = image,
                                      .kind = FUNCTION_IMPORT,
                                      .symbol = name,
                                      .identity = name_identity(name),
                                      .names[NAME_RAW] = name};
        map_put(&seen, function->identity, function);
        vec_push(&image->imports, function);
    }
    image->has_imports = true;
}

void functions_imported(struct image *image, const char *name, struct function_list *out)
{
    if (!image->has_imports)
        load_imports(image);
    struct name_query query = name_query(name ? name : "");
    vec_foreach(function, &image->imports)
        if (!name || name_query_matches(&query, *function))
            vec_push(out, *function);
}

static const struct function *unnamed_function(struct image *image, file_addr address,
                                               uint64_t size)
{
    struct function *function = map_get(&image->unnamed, address);
    if (function)
        return function;
    char name[32];
    snprintf(name, sizeof name, "0x%" PRIx64, address);
    function = ARENA_NEW(&image->arena, struct function, 1);
    *function = (struct function){
        .image = image, .address = address, .size = size, .identity = name_identity(name)};
    function->names[NAME_RAW] = arena_strdup(&image->arena, name);
    map_put(&image->unnamed, address, function);
    return function;
}

struct error *function_at(struct image *image, file_addr address, const struct function **out)
{
    const char *module = image_name(image);
    if (!image_is_code(image, address))
        return error_usage("0x%" PRIx64 " is not code in %s; give an address as objdump -d "
                           "shows it",
                           address, module);
    const struct symbol *symbol = symbol_holding(image, address);
    if (symbol && (symbol->is_fragment || symbol->function.address != address))
        return error_usage("0x%" PRIx64 " in %s is inside %s, and not the start of a function",
                           address, module, function_name(&symbol->function, NAME_SIMPLE));
    struct span frame = {address, address};
    if (!symbol && image_frame_extent(image, address, &frame) && frame.start != address)
        return error_usage("0x%" PRIx64 " in %s is inside the function that starts at 0x%" PRIx64,
                           address, module, frame.start);
    *out = symbol ? &symbol->function : unnamed_function(image, address, frame.end - address);
    return NULL;
}

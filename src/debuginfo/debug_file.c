/* The search for debug files on this machine. */
#include "debuginfo/private.h"

#include <lzma.h>
#include <zlib.h>

enum {
    MINI_SIZE_MAX = 256 << 20,
    MINI_STEP = 64 << 10,
};

static const char system_debug_dir[] = "/usr/lib/debug";

struct paths {
    char **items;
    size_t len, cap;
};

static void paths_free(struct paths *paths)
{
    vec_foreach(path, paths)
        free(*path);
    vec_free(paths);
}

bool elf_has_dwarf(const struct elf *elf)
{
    return elf_section_bytes(elf, elf_section(elf, ".debug_info")).len ||
           elf_section_bytes(elf, elf_section(elf, ".zdebug_info")).len;
}

/** In hexadecimal. The caller frees it. */
static char *build_id_text(struct bytes id)
{
    struct buffer text = {0};
    for (size_t i = 0; i < id.len; i++)
        buffer_printf(&text, "%02x", id.data[i]);
    buffer_add_byte(&text, 0);
    return (char *)text.items;
}

static bool same_bytes(struct bytes a, struct bytes b)
{
    return a.len == b.len && (!a.len || memcmp(a.data, b.data, a.len) == 0);
}

/** The user's directories, and then the system's as the target sees it and as we do. */
static struct paths debug_dirs(const struct image *image)
{
    struct paths dirs = {0};
    if (image->options)
        vec_foreach(dir, &image->options->debug_dirs)
            vec_push(&dirs, xstrdup(*dir));
    if (image->root[0])
        vec_push(&dirs, xasprintf("%s%s", image->root, system_debug_dir));
    vec_push(&dirs, xstrdup(system_debug_dir));
    return dirs;
}

static void add_debuginfod_cache(struct paths *out, const char *id)
{
    const char *given = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (given)
        vec_push(out, xasprintf("%s/%s/debuginfo", given, id));
    else if (caches)
        vec_push(out, xasprintf("%s/debuginfod_client/%s/debuginfo", caches, id));
    else if (home)
        vec_push(out, xasprintf("%s/.cache/debuginfod_client/%s/debuginfo", home, id));
    if (home && !given)
        vec_push(out, xasprintf("%s/.debuginfod_client_cache/%s/debuginfo", home, id));
}

static void add_paths_by_id(struct paths *out, const struct paths *dirs, struct bytes id)
{
    if (id.len < 2)
        return;
    AUTO_FREE char *text = build_id_text(id);
    vec_foreach(dir, dirs)
        vec_push(out, xasprintf("%s/.build-id/%.2s/%s.debug", *dir, text, text + 2));
    add_debuginfod_cache(out, text);
}

static char *directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xstrndup(path, slash - path) : xstrdup(".");
}

static void add_paths_by_name(struct paths *out, const struct paths *dirs,
                              const struct image *image, const char *name)
{
    AUTO_FREE char *home = directory_of(image->path);
    vec_push(out, xasprintf("%s%s/%s", image->root, home, name));
    vec_push(out, xasprintf("%s%s/.debug/%s", image->root, home, name));
    vec_foreach(dir, dirs) {
        vec_push(out, xasprintf("%s/%s/%s", *dir, home, name));
        vec_push(out, xasprintf("%s/%s", *dir, name));
    }
}

static struct bytes debug_link(const struct image *image)
{
    return elf_section_bytes(image->elf, elf_section(image->elf, ".gnu_debuglink"));
}

static bool belongs_to(const struct image *image, const struct elf *candidate)
{
    struct bytes id = image_build_id(image, NULL), link = debug_link(image);
    if (id.len)
        return same_bytes(id, elf_build_id(candidate, NULL));
    uint32_t checksum;
    if (link.len <= sizeof checksum)
        return false;
    memcpy(&checksum, link.data + link.len - sizeof checksum, sizeof checksum);
    return checksum == crc32_z(0, candidate->contents.data, candidate->contents.len);
}

bool image_try_debug_file(struct image *image, const char *path)
{
    AUTO(elf) struct elf *elf = elf_map_path(path);
    if (!elf || (!elf_has_dwarf(elf) && (image->debug_elf || !elf_section(elf, ".symtab"))))
        return false;
    if (!belongs_to(image, elf)) {
        if (!image->debug_trouble)
            image->debug_trouble = xasprintf("%s is from another build", path);
        return false;
    }
    if (image->debug_elf) /* names in the index point into it */
        return false;
    image->debug_elf = TAKE(elf);
    image->debug_path = xstrdup(path);
    return true;
}

const struct elf *image_debug_elf(struct image *image)
{
    if (image->has_searched || (elf_has_dwarf(image->elf) && image->own_symbols.count))
        return image->debug_elf;
    image->has_searched = true;
    SCOPED(paths) struct paths dirs = debug_dirs(image), paths = {0};
    add_paths_by_id(&paths, &dirs, image_build_id(image, NULL));
    const char *linked = elf_string(debug_link(image), 0);
    if (linked[0])
        add_paths_by_name(&paths, &dirs, image, linked);
    AUTO_FREE char *usual = xasprintf("%s.debug", image_name(image));
    add_paths_by_name(&paths, &dirs, image, usual);
    if (image->options) /* an unstripped copy serves as well */
        vec_foreach(dir, &image->options->debug_dirs)
            vec_push(&paths, xasprintf("%s/%s", *dir, image_name(image)));
    vec_foreach(path, &paths)
        if (image_try_debug_file(image, *path))
            break;
    return image->debug_elf;
}

struct elf *image_supplement(struct image *image, const struct elf *elf, const char *path)
{
    struct cursor link = cursor_over(elf_section_bytes(elf, elf_section(elf, ".gnu_debugaltlink")));
    const char *name = elf_string(link.rest, 0);
    cursor_bytes(&link, strlen(name) + 1);

    SCOPED(paths) struct paths dirs = debug_dirs(image), paths = {0};
    add_paths_by_id(&paths, &dirs, link.rest);
    if (name[0] == '/') {
        vec_push(&paths, xasprintf("%s%s", image->root, name));
        vec_push(&paths, xstrdup(name));
    } else {
        /* It is relative to where the file really is, and .build-id holds links. */
        AUTO_FREE char *real = realpath(path, NULL);
        AUTO_FREE char *home = directory_of(path);
        AUTO_FREE char *real_home = directory_of(real ? real : path);
        vec_push(&paths, xasprintf("%s/%s", home, name));
        vec_push(&paths, xasprintf("%s/%s", real_home, name));
    }
    const char *shared = strstr(name, "/.dwz/"), *slash = strrchr(name, '/');
    vec_foreach(dir, &dirs) {
        if (shared)
            vec_push(&paths, xasprintf("%s%s", *dir, shared));
        vec_push(&paths, xasprintf("%s/%s", *dir, slash ? slash + 1 : name));
    }
    vec_foreach(each, &paths) {
        AUTO(elf) struct elf *found = elf_map_path(*each);
        if (found && link.rest.len && same_bytes(link.rest, elf_build_id(found, NULL)))
            return TAKE(found);
    }
    return NULL;
}

const struct elf *image_mini_elf(struct image *image)
{
    struct bytes packed = elf_section_bytes(image->elf, elf_section(image->elf, ".gnu_debugdata"));
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.len};
    if (image->mini_elf || !packed.len || lzma_stream_decoder(&stream, MINI_SIZE_MAX, 0) != LZMA_OK)
        return image->mini_elf;
    SCOPED(buffer) struct buffer contents = {0};
    lzma_ret state = LZMA_OK;
    while (state == LZMA_OK && contents.len < MINI_SIZE_MAX) {
        stream.next_out = buffer_extend(&contents, MINI_STEP);
        stream.avail_out = MINI_STEP;
        state = lzma_code(&stream, LZMA_FINISH);
        contents.len -= stream.avail_out;
    }
    lzma_end(&stream);
    if (state == LZMA_STREAM_END)
        image->mini_elf = elf_adopt(&contents);
    return image->mini_elf;
}

#include "engine/shelf.h"

#include "tracee/mapped_file.h"

#include <errno.h>
#include <sys/stat.h>

/* An open image pins its inode, so only a change in place could give another file the same one. */
static uint64_t file_key(int fd)
{
    struct stat file = {0};
    fstat(fd, &file);
    uint64_t identity[] = {file.st_dev, file.st_ino, file.st_size, file.st_mtim.tv_sec,
                           file.st_mtim.tv_nsec};
    return map_hash(identity, sizeof identity);
}

/* A file that was put together from memory is new each time, so it goes by what it was. */
static uint64_t mapping_key(const struct mapping *mapping, int fd)
{
    uint8_t start[ARCH_PAGE_SIZE];
    ssize_t size = pread(fd, start, sizeof start, 0);
    return map_hash(start, size > 0 ? size : 0) ^ map_hash(mapping->path, strlen(mapping->path)) ^
           mapping->inode;
}

static bool has_imports(struct image *image)
{
    size_t count;
    const struct binding *bindings = image_bindings(image, &count);
    for (size_t i = 0; i < count; i++)
        if (bindings[i].is_import && bindings[i].is_call_slot)
            return true;
    return image_has_section(image, ".interp");
}

static enum image_role role_of(struct space *space, const struct mapping *mapping,
                               struct image *image)
{
    if (mapped_file_is_executable(space->memory.tid, mapping))
        return ROLE_EXECUTABLE;
    /* musl's loader is its C library too. */
    bool is_loader = image_lookup(image, "_dl_debug_state") && !image_lookup(image, "sigaction");
    return is_loader ? ROLE_LOADER : ROLE_LIBRARY;
}

static struct shelved *add(struct space *space, const struct mapping *mapping, int fd, uint64_t key)
{
    struct engine *engine = space->engine;
    struct image *image;
    AUTO_FREE char *root = mapped_file_root(space->memory.tid);
    AUTO(error)
    struct error *err = image_open(fd, mapping->path, root, engine->options.images, &image);
    if (err && err->number)
        engine_warn(space->engine, "nothing in %s can be traced: %s", mapping->path, err->message);
    if (err)
        return NULL;
    enum image_role role = role_of(space, mapping, image);
    /* The role is kept for every process, and a thread that has ended has no executable. */
    if (role != ROLE_EXECUTABLE && mapped_files_are_gone(space->memory.tid)) {
        image_free(image);
        return NULL;
    }
    struct shelved *entry = NEW(struct shelved);
    entry->image = image;
    entry->is_runtime = role == ROLE_LOADER || image_lookup(image, "sigaction") ||
                        image_is_go(image) || (role == ROLE_EXECUTABLE && !has_imports(image));
    map_put(&engine->files, key, entry);
    map_put(&engine->entries, (uintptr_t)image, entry);
    engine->listener.image_found(engine->listener.context, image, role);
    return entry;
}

struct shelved *shelf_open(struct space *space, const struct maps *maps,
                           const struct mapping *mapping)
{
    errno = 0;
    AUTO_FD int fd = mapping->inode ? mapped_file_open(&space->memory, maps, mapping) : -1;
    bool rebuilt = fd < 0;
    if (rebuilt)
        fd = mapped_file_rebuild(&space->memory, maps, mapping);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        engine_warn(space->engine, "nothing in %s can be traced: %s", mapping->path,
                    strerror(errno));
    if (fd < 0)
        return NULL;
    uint64_t key = rebuilt ? mapping_key(mapping, fd) : file_key(fd);
    struct shelved *entry = map_get(&space->engine->files, key);
    if (entry)
        return entry;
    entry = add(space, mapping, fd, key);
    if (entry && rebuilt && mapping->inode)
        engine_warn(
            space->engine,
            "%s is deleted, replaced or unreadable, so only its exported functions are known",
            mapping->path);
    return entry;
}

struct shelved *shelf_entry(const struct engine *engine, const struct image *image)
{
    return map_get(&engine->entries, (uintptr_t)image);
}

/* A static program has the function only if it calls it. */
static bool uses(struct image *image, const char *function)
{
    return image_import(image, function) || (!has_imports(image) && image_lookup(image, function));
}

bool shelf_cancels_threads(const struct engine *engine, const struct image *image)
{
    struct shelved *entry = shelf_entry(engine, image);
    if (!entry->knows_cancelling)
        entry->cancels = uses(entry->image, "pthread_cancel");
    entry->knows_cancelling = true;
    return entry->cancels;
}

void shelf_free(struct engine *engine)
{
    map_foreach(each, &engine->entries) {
        struct shelved *entry = each->value;
        image_free(entry->image);
        vec_free(&entry->probes);
        vec_free(&entry->hooks);
        vec_free(&entry->slot_uses);
        free(entry);
    }
    map_free(&engine->entries);
    map_free(&engine->files);
}

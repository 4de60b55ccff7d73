#include "engine/modules.h"

#include "capture/capture.h"
#include "engine/calls.h"
#include "engine/jump/jump.h"
#include "engine/shelf.h"
#include "engine/trap/exits.h"
#include "engine/trap/hooks.h"
#include "engine/trap/scratch.h"
#include "engine/trap/sites.h"

#include <errno.h>

const struct module *module_of_code(const struct space *space, remote_addr address)
{
    const struct module *module = layout_find(&space->layout, address);
    return module && span_holds(module->text, address) ? module : NULL;
}

struct bytes module_bytes_at(const struct module *module, remote_addr address)
{
    return image_bytes_at(module->image, address - module->bias);
}

bool module_code_extent(const struct module *module, remote_addr address, struct span *out)
{
    if (!image_code_extent(module->image, address - module->bias, out))
        return false;
    *out = (struct span){out->start + module->bias, out->end + module->bias};
    return true;
}

static bool overlaps(struct span a, struct span b)
{
    return a.start < b.end && b.start < a.end;
}

/* Any part will do: a program can move its code to huge pages, with our breakpoints in it. */
static bool is_still_mapped(const struct maps *maps, const struct module *module)
{
    size_t count;
    const struct segment *segments = image_segments(module->image, &count);
    vec_foreach(mapping, &maps->list) {
        if (mapping->inode != module->inode || !overlaps(mapping->span, module->span))
            continue;
        for (size_t i = 0; i < count; i++)
            if (mapping->span.start - mapping->offset ==
                    module->bias + segments[i].address - segments[i].offset ||
                !module->inode)
                return true;
    }
    return false;
}

static void widen(struct span *span, const struct segment *segment, remote_addr bias)
{
    if (!span->end)
        span->start = bias + segment->address;
    span->end = bias + segment->address + segment->memory_size;
}

static bool place(struct image *image, const struct mapping *mapping, struct module *out)
{
    size_t count;
    const struct segment *segments = image_segments(image, &count);
    const struct segment *shown = NULL;
    for (size_t i = 0; i < count && !shown; i++)
        if (segments[i].executable &&
            mapping->offset >= (segments[i].offset & -(uint64_t)ARCH_PAGE_SIZE) &&
            mapping->offset < segments[i].offset + segments[i].file_size)
            shown = &segments[i];
    if (!shown)
        return false;
    *out = (struct module){
        .image = image,
        .bias = mapping->span.start - mapping->offset - (shown->address - shown->offset),
        .inode = mapping->inode,
    };
    for (size_t i = 0; i < count; i++) {
        widen(&out->span, &segments[i], out->bias);
        if (segments[i].executable)
            widen(&out->text, &segments[i], out->bias);
    }
    return true;
}

static bool is_new_code(const struct space *space, const struct mapping *mapping)
{
    if (!mapping->executable || mapping->shared ||
        (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0))
        return false;
    vec_foreach(module, &space->layout.modules)
        if (overlaps(module->span, mapping->span))
            return false;
    return true;
}

/* A child's copy of a module that its parent has unloaded since has breakpoints with no site. */
static void heal(const struct space *space, const struct module *module)
{
    struct bytes file = module_bytes_at(module, module->text.start);
    AUTO_FREE trap_word *code = xmalloc(file.len);
    size_t count = memory_peek(&space->memory, module->text.start, code, file.len) / sizeof *code;
    for (size_t i = 0; i < count && !image_has_text_relocations(module->image); i++) {
        size_t at = i * sizeof *code;
        if (code[i] == ARCH_TRAP && memcmp(&code[i], file.data + at, sizeof *code) != 0)
            error_free(memory_write(&space->memory, module->text.start + at, file.data + at,
                                    sizeof *code));
    }
}

static bool is_being_served(const struct space *space, const struct module *module)
{
    return space->serving && span_holds(module->span, arch_pc(&space->serving->regs));
}

static void add(struct space *space, const struct maps *maps, const struct mapping *mapping)
{
    struct module module;
    const struct shelved *entry = shelf_open(space, maps, mapping);
    if (!entry || !place(entry->image, mapping, &module))
        return;
    size_t at = space->layout.modules.len;
    while (at && space->layout.modules.items[at - 1].span.start > module.span.start)
        at--;
    vec_insert(&space->layout.modules, at, module);
    space->has_go |= image_is_go(module.image);
    space->changes++;
    if (space->armed && !space->processes.len)
        heal(space, &module);
    if (space->armed) {
        error_free(scratch_cover(space, &module)); /* with no page near, it steps in place */
        hooks_place(space, &module, 1);
    }
}

static void drop(struct space *space, size_t index)
{
    struct span span = space->layout.modules.items[index].span;
    jump_forget_code(space, span);
    vec_foreach(process, &space->processes)
        calls_forget_code(*process, span);
    covers_forget_code(space, span);
    sites_forget(space, span);
    vec_remove(&space->layout.modules, index);
    space->changes++;
}

void modules_update(struct space *space)
{
    SCOPED(maps) struct maps maps = {0};
    AUTO(error) struct error *err = maps_read(space->memory.tid, &maps);
    if (err && procfs_is_alive(space->memory.tid))
        engine_warn(space->engine, "libraries that are loaded now will be missed: %s",
                    err->message);
    if (err || !maps.list.len)
        return;
    uint64_t changes = space->changes;
    /* The list is cut short if the process is killed meanwhile. */
    for (size_t i = space->layout.modules.len; i-- > 0;)
        if (!is_still_mapped(&maps, &space->layout.modules.items[i]) &&
            !is_being_served(space, &space->layout.modules.items[i]))
            drop(space, i);
    vec_foreach(mapping, &maps.list)
        if (is_new_code(space, mapping))
            add(space, &maps, mapping);
    if (space->changes != changes) {
        capture_forget(space->engine->capture, space->layout.generation);
        space->layout.generation = ++space->engine->generations;
    }
}

struct error *modules_survey(struct space *space)
{
    SCOPED(buffer) struct buffer auxv = {0};
    uint32_t words[2] = {0};
    /* In a 32-bit process the second word is the first value; in ours it is half of the key. */
    if (procfs_read(space->memory.tid, "auxv", &auxv) && auxv.len >= sizeof words)
        memcpy(words, auxv.items, sizeof words);
    if (words[1])
        return error_new("it is a 32-bit program, and ptracer traces only 64-bit ones");
    modules_update(space);
    /* If the thread has ended meanwhile, files have been missed. */
    bool has_memory = procfs_read(space->memory.tid, "auxv", &auxv) && auxv.len;
    return has_memory ? NULL : error_numbered(ESRCH, "it has exited");
}

void modules_inherit(struct space *space, const struct space *parent)
{
    vec_foreach(module, &parent->layout.modules)
        vec_push(&space->layout.modules, *module);
    space->layout.generation = ++space->engine->generations;
}

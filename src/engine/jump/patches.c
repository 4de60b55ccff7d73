#include "engine/jump/patches.h"

#include "engine/jump/arenas.h"
#include "engine/modules.h"

enum {
    LOOKS_PER_CHECK = 16
};

struct image_text {
    struct text *text;
    struct text_part parts[];
};

static bool extent_in_image(void *image, file_addr address, struct span *out)
{
    return image_code_extent(image, address, out);
}

static struct text *text_of(struct jump_engine *jumps, struct image *image)
{
    struct image_text *known = map_get(&jumps->texts, (uintptr_t)image);
    if (known)
        return known->text;
    size_t count;
    const struct segment *segments = image_segments(image, &count);
    known = xmalloc(sizeof *known + count * sizeof *known->parts);
    for (size_t i = 0; i < count; i++)
        known->parts[i] =
            (struct text_part){segments[i].address, image_bytes_at(image, segments[i].address),
                               segments[i].executable};
    known->text = arch_text_new(&(struct text_source){known->parts, count, extent_in_image, image});
    map_put(&jumps->texts, (uintptr_t)image, known);
    return known->text;
}

void texts_free(struct jump_engine *jumps)
{
    map_foreach(entry, &jumps->texts) {
        arch_text_free(((struct image_text *)entry->value)->text);
        free(entry->value);
    }
    map_free(&jumps->texts);
}

/* The index of the first patch that ends above `address`. */
static size_t index_of(const struct jump *jump, remote_addr address)
{
    return bisect(at, jump->patches.len, jump->patches.items[at]->span.end <= address);
}

struct patch *patches_find(const struct jump *jump, remote_addr address)
{
    size_t at = index_of(jump, address);
    struct patch *patch = at < jump->patches.len ? jump->patches.items[at] : NULL;
    return patch && patch->span.start <= address ? patch : NULL;
}

struct patch *patches_get(struct space *space, remote_addr address, const char **reason)
{
    struct jump *jump = space->jump;
    const struct module *module = module_of_code(space, address);
    if (!module) {
        *reason = "it is not in the code of a loaded file";
        return NULL;
    }
    if (image_has_text_relocations(module->image)) {
        *reason = "the loader rewrites its file's code";
        return NULL;
    }
    struct text *text = text_of(space->engine->jump, module->image);
    const struct body *body = arch_text_body(text, address - module->bias, reason);
    if (!body)
        return NULL;
    struct span span = arch_body_span(body);
    span = (struct span){span.start + module->bias, span.end + module->bias};
    size_t at = index_of(jump, span.start);
    struct patch *patch = at < jump->patches.len ? jump->patches.items[at] : NULL;
    if (patch && patch->span.start < span.end) {
        *reason = patch->body == body ? NULL : "its code overlaps another function's";
        return *reason ? NULL : patch;
    }
    patch = NEW(struct patch);
    *patch = (struct patch){span, module->bias, .body = body};
    vec_insert(&jump->patches, at, patch);
    return patch;
}

void patches_callers(struct space *space, remote_addr function, size_t most, file_addrs *out)
{
    const struct module *module = module_of_code(space, function);
    arch_text_callers(text_of(space->engine->jump, module->image), function - module->bias, most,
                      out);
}

void patches_touch(struct jump *jump, struct patch *patch)
{
    if (!patch->is_dirty)
        vec_push(&jump->dirty, patch->span.start);
    patch->is_dirty = true;
}

void patches_add_duty(struct space *space, struct duty duty)
{
    struct patch *patch = patches_find(space->jump, duty.address);
    vec_push(&patch->duties, duty);
    patches_touch(space->jump, patch);
}

void patches_remove_duty(struct space *space, struct duty duty)
{
    struct patch *patch = patches_find(space->jump, duty.address);
    vec_foreach(other, &patch->duties) {
        if (other->address == duty.address && other->kind == duty.kind &&
            other->post == duty.post) {
            *other = vec_last(&patch->duties);
            patch->duties.len--;
            patches_touch(space->jump, patch);
            return;
        }
    }
}

struct stub *patches_stub(const struct jump *jump, remote_addr address)
{
    const struct patch *patch = patches_find(jump, address);
    for (size_t i = 0; patch && i < patch->stubs.len; i++)
        if (span_holds(patch->stubs.items[i]->header.window.code, address))
            return patch->stubs.items[i];
    return NULL;
}

remote_addr jump_perch(const struct space *space, remote_addr address)
{
    const struct stub *stub = space->jump ? patches_stub(space->jump, address) : NULL;
    return stub ? arch_stub_enter(stub->bytes, stub->at, (struct stub_place){.pc = address}) : 0;
}

void jump_uncover(const struct space *space, remote_addr address, uint8_t *code, size_t size)
{
    const struct patch *patch = space->jump ? patches_find(space->jump, address) : NULL;
    for (size_t i = 0; patch && i < patch->stubs.len; i++) {
        const struct stub *stub = patch->stubs.items[i];
        struct overlay overlays[2];
        for (size_t which = stub_overlays(stub, overlays); which-- > 0;) {
            for (size_t byte = 0; byte < overlays[which].size; byte++) {
                size_t at = overlays[which].address + byte - address;
                if (at < size && code[at] == overlays[which].bytes[byte])
                    code[at] = stub->header.covered[which][byte];
            }
        }
    }
}

static bool has_lost_jump(const struct space *space, const struct patch *patch)
{
    vec_foreach(stub, &patch->stubs) {
        struct overlay overlays[2];
        uint8_t found[JUMP_SIZE];
        stub_overlays(*stub, overlays);
        if (memory_peek(&space->memory, overlays->address, found, JUMP_SIZE) == JUMP_SIZE &&
            memcmp(found, (*stub)->header.covered[0], JUMP_SIZE) == 0)
            return !patch->is_wiped;
    }
    return false;
}

void jump_check(struct space *space)
{
    struct jump *jump = space->jump;
    bool has_lost = false;
    if (!jump || jump->is_silent || !space->processes.len)
        return;
    for (size_t i = 0; i < jump->patches.len && i < LOOKS_PER_CHECK; i++)
        has_lost |=
            has_lost_jump(space, jump->patches.items[jump->next_look++ % jump->patches.len]);
    if (!has_lost)
        return;
    vec_foreach(patch, &jump->patches) {
        (*patch)->is_wiped |= has_lost_jump(space, *patch);
        if ((*patch)->is_wiped)
            patches_touch(jump, *patch);
    }
    engine_warn(space->engine,
                "process %d lost its jumps for a moment, so some calls may be missing",
                space->processes.items[0]->pid);
    jump_schedule(space);
}

void patches_forget(struct jump *jump, struct span span)
{
    size_t kept = 0;
    vec_foreach(each, &jump->patches) {
        struct patch *patch = *each;
        if (!span_holds(span, patch->span.start)) {
            jump->patches.items[kept++] = patch;
            continue;
        }
        vec_append(&jump->orphans, &patch->stubs);
        vec_free(&patch->stubs);
        vec_free(&patch->duties);
        free(patch);
    }
    jump->patches.len = kept;
}

void patches_drop_orphans(struct space *space)
{
    vec_foreach(stub, &space->jump->orphans)
        arenas_remove(space, *stub);
    vec_free(&space->jump->orphans);
}

void patches_inherit(struct jump *jump, const struct jump *parent)
{
    vec_foreach(from, &parent->patches) {
        struct patch *patch = xmemdup(*from, sizeof *patch);
        vec_unshare(&patch->duties);
        vec_unshare(&patch->stubs);
        vec_push(&jump->patches, patch);
    }
    vec_append(&jump->dirty, &parent->dirty);
    vec_append(&jump->orphans, &parent->orphans);
}

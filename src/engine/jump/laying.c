/*
 * First the old jumps go, which is safe because their stubs stay. Then threads move: out of the old
 * stubs, and into the new ones if they are within a new window. Only then do the new jumps come.
 */
#include "engine/jump/laying.h"

#include "engine/jump/arenas.h"
#include "engine/jump/drafts.h"

void laying_erase(struct edits *edits, const struct stub *stub)
{
    struct overlay overlays[2];
    uint8_t found[JUMP_SIZE];
    /* A hop is the same whatever its stub, so it counts only with the jump on its island. */
    for (size_t i = 0, count = stub_overlays(stub, overlays); i < count; i++) {
        const struct overlay *overlay = &overlays[i];
        if (!edits_read(edits, overlay->address, found, overlay->size) ||
            memcmp(found, overlay->bytes, overlay->size) != 0)
            return;
        edits_write(edits, overlay->address, stub->header.covered[i], overlay->size);
    }
}

static void draw(struct edits *edits, const struct stub *stub)
{
    struct overlay overlays[2];
    for (size_t i = stub_overlays(stub, overlays); i-- > 0;)
        edits_write(edits, overlays[i].address, overlays[i].bytes, overlays[i].size);
}

static void for_sites(struct space *space, const stub_list *stubs,
                      void change(struct space *, struct site *))
{
    vec_foreach(stub, stubs) {
        struct span code = (*stub)->header.window.code;
        for (remote_addr address = code.start; address < code.end; address++) {
            struct site *site = site_find(space, address);
            if (site)
                change(space, site);
        }
    }
}

static void adopt_drafts(struct jump *jump, stub_list *old, stub_list *new)
{
    vec_foreach(each, &jump->drafted) {
        struct patch *patch = *each;
        vec_foreach(stub, &patch->stubs)
            if (!stubs_include(&patch->drafts, *stub))
                vec_push(old, *stub);
        vec_foreach(stub, &patch->drafts)
            if (!stubs_include(&patch->stubs, *stub))
                vec_push(new, *stub);
        patch->stubs.len = 0;
        vec_append(&patch->stubs, &patch->drafts);
        vec_free(&patch->drafts);
        patch->is_drafted = patch->is_wiped = false;
    }
    vec_free(&jump->drafted);
}

struct error *laying_commit(struct space *space, struct positions *positions)
{
    struct jump *jump = space->jump;
    struct edits edits = {.memory = &space->memory};
    stub_list old = {0}, new = {0};
    adopt_drafts(jump, &old, &new);

    for_sites(space, &old, site_lift);
    for_sites(space, &new, site_lift);
    vec_foreach(stub, &old) {
        arenas_block(jump, (*stub)->at)->is_leaving = true;
        laying_erase(&edits, *stub);
    }
    struct error *err = edits_flush(&edits);
    positions_move(space, jump, positions);
    vec_foreach(stub, &new)
        draw(&edits, *stub);
    err = error_first(err, edits_flush(&edits));

    /* The entries that the new stubs log need no breakpoint, which the posts have yet to say. */
    vec_foreach(stub, &new)
        vec_foreach(recipe, &(*stub)->recipes)
            if ((*recipe)->kind == TAP_ENTRY)
                vec_foreach(use, &site_find(space, (*recipe)->address)->uses)
                    use->is_logged = use->kind == USE_ENTRY;
    for_sites(space, &old, site_settle);
    for_sites(space, &new, site_settle);
    vec_foreach(stub, &old)
        arenas_remove(space, *stub);
    vec_free(&old);
    vec_free(&new);
    return err;
}

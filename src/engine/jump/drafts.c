#include "engine/jump/drafts.h"

#include "engine/jump/arenas.h"
#include "engine/jump/patches.h"
#include "engine/jump/posts.h"
#include "engine/jump/recipes.h"
#include "engine/modules.h"

struct setback {
    struct duty duty;
    const char *reason;
};

struct drafter {
    struct space *space;
    struct map labels; /* what signal handlers return to */
    struct patch *patch;
    const struct module *module;
    VEC(struct setback) setbacks;
    struct buffer code;
};

static enum restraint restraint_at(void *context, file_addr address)
{
    const struct drafter *drafter = context;
    const struct site *site = site_find(drafter->space, drafter->patch->bias + address);
    if (site && (site->hook == HOOK_SYSCALL || site->hook == HOOK_ANY_SYSCALL ||
                 site->hook == HOOK_SIGRETURN || site->hook == HOOK_FAILURE ||
                 site->hook == HOOK_FENCE || site->is_native))
        return RESTRAINT_PINNED;
    return map_get(&drafter->labels, drafter->patch->bias + address) ? RESTRAINT_LABEL
                                                                     : RESTRAINT_NONE;
}

static void set_back(struct drafter *drafter, struct span where, const char *reason)
{
    vec_foreach(duty, &drafter->patch->duties)
        if (span_holds(where, duty->address))
            vec_push(&drafter->setbacks, (struct setback){*duty, reason});
}

/* All that was proved was proved of the file. */
static bool is_as_in_file(struct drafter *drafter)
{
    struct space *space = drafter->space;
    struct span span = drafter->patch->span;
    size_t size = span.end - span.start;
    const uint8_t *file = module_bytes_at(drafter->module, span.start).data;
    drafter->code.len = 0;
    uint8_t *found = buffer_extend(&drafter->code, size);
    if (memory_peek(&space->memory, span.start, found, size) != size)
        return false;
    jump_uncover(space, span.start, found, size);
    for (size_t i = 0; i < size; i++) {
        const struct site *site = found[i] == file[i] ? NULL : site_find(space, span.start + i);
        if (found[i] != file[i] && !(site && site->armed && site->code[0] == file[i]))
            return false;
    }
    return true;
}

static uint64_t signature_of(const struct drafter *drafter, struct window window)
{
    uint64_t hash = map_hash(&window, sizeof window);
    vec_foreach(duty, &drafter->patch->duties) {
        if (!span_holds(window.code, duty->address))
            continue;
        const struct post *post = map_get(&drafter->space->jump->posts, duty->post);
        uint64_t words[] = {hash, duty->address, duty->kind, post->salt};
        hash = map_hash(words, sizeof words);
    }
    return hash;
}

static bool gather_taps(struct drafter *drafter, struct window window, struct taps *taps)
{
    const struct duty *duties = drafter->patch->duties.items;
    size_t count = drafter->patch->duties.len;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && duties[end].address == duties[first].address &&
               duties[end].kind == duties[first].kind)
            end++;
        if (span_holds(window.code, duties[first].address) &&
            !taps_add(drafter->space, taps, duties + first, end - first))
            return false;
    }
    return true;
}

/* Leaves the stub in `drafter->code`. Its size decides where it goes. */
static struct error *emit(struct drafter *drafter, const struct stub_arena *arena,
                          struct stub_request *request)
{
    request->arena = arena->start;
    request->at = arena_place(arena, 0);
    TRY(arch_stub_emit(request, &drafter->code));
    if (arena_place(arena, drafter->code.len) != request->at) {
        request->at = arena_place(arena, drafter->code.len);
        TRY(arch_stub_emit(request, &drafter->code));
    }
    struct overlay overlays[2];
    for (size_t i = arch_window_overlays(request->window, 0, overlays); i-- > 0;)
        memcpy(drafter->code.items + offsetof(struct stub_header, covered) + i * JUMP_SIZE,
               module_bytes_at(drafter->module, overlays[i].address).data, overlays[i].size);
    return memory_write(&drafter->space->memory, request->at, drafter->code.items,
                        drafter->code.len);
}

static const char *make_stub(struct drafter *drafter, struct window window, struct taps *taps)
{
    struct space *space = drafter->space;
    struct stub_arena *arena;
    if (!gather_taps(drafter, window, taps))
        return "its values could take over a quarter of a ring; raise -b";
    AUTO(error) struct error *err = arena_for(space, drafter->module->text, &arena);
    if (err)
        return "no memory for stubs could be mapped near its code";
    struct stub_request request = {
        .window = window,
        .code = module_bytes_at(drafter->module, window.code.start),
        .taps = taps->list.items,
        .tap_count = taps->list.len,
        .beacon = space->jump->beacon,
        .ring_size = space->engine->jump->ring_size,
    };
    err = emit(drafter, arena, &request);
    if (err)
        return "its stub would be too large, or too far from what its code refers to";
    struct stub *stub = stub_new(request.at, buffer_bytes(&drafter->code));
    stub->signature = signature_of(drafter, window);
    vec_append(&stub->recipes, &taps->recipes);
    taps->recipes.len = 0;
    arena_add(arena, stub);
    vec_push(&drafter->patch->drafts, stub);
    return NULL;
}

static void draft_window(struct drafter *drafter, struct window window)
{
    struct patch *patch = drafter->patch;
    window.code = (struct span){window.code.start + patch->bias, window.code.end + patch->bias};
    window.island += window.island ? patch->bias : 0;
    uint64_t signature = signature_of(drafter, window);
    vec_foreach(stub, &patch->stubs) {
        if ((*stub)->signature == signature && !patch->is_wiped) {
            vec_push(&patch->drafts, *stub);
            return;
        }
    }
    struct taps taps = {0};
    const char *refusal = make_stub(drafter, window, &taps);
    size_t before = drafter->setbacks.len;
    if (refusal)
        set_back(drafter, window.code, refusal);
    if (refusal && drafter->setbacks.len == before) /* it was to hold someone's island */
        set_back(drafter, patch->span, refusal);
    taps_free(drafter->space->engine, &taps);
}

static int compare_duties(const void *left, const void *right)
{
    const struct duty *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->post > b->post) - (a->post < b->post);
}

static void draft_windows(struct drafter *drafter)
{
    struct patch *patch = drafter->patch;
    size_t count = patch->duties.len;
    AUTO_FREE struct wish *wishes = xcalloc(count, sizeof *wishes);
    vec_sort(&patch->duties, compare_duties);
    for (size_t i = 0; i < count; i++)
        wishes[i] = (struct wish){patch->duties.items[i].address - patch->bias,
                                  .is_entry = patch->duties.items[i].kind == TAP_ENTRY};
    windows chosen = {0};
    arch_plan_windows(patch->body, &(struct window_request){wishes, count, restraint_at, drafter},
                      &chosen);
    for (size_t i = 0; i < count; i++)
        if (wishes[i].refusal)
            vec_push(&drafter->setbacks,
                     (struct setback){patch->duties.items[i], wishes[i].refusal});
    for (size_t i = 0; i < chosen.len && !drafter->setbacks.len; i++)
        draft_window(drafter, chosen.items[i]);
    vec_free(&chosen);
}

static void draft_patch(struct drafter *drafter, struct patch *patch)
{
    struct space *space = drafter->space;
    vec_foreach(stub, &patch->drafts)
        if (!stubs_include(&patch->stubs, *stub))
            arenas_remove(space, *stub);
    patch->drafts.len = drafter->setbacks.len = 0;
    patch->is_dirty = false;
    if (!patch->is_drafted)
        vec_push(&space->jump->drafted, patch);
    patch->is_drafted = true;
    if (!patch->duties.len)
        return;
    drafter->patch = patch;
    drafter->module = module_of_code(space, patch->span.start);
    if (is_as_in_file(drafter))
        draft_windows(drafter);
    else
        set_back(drafter, patch->span, "its code in memory is not what its file holds");
    /* Each of these takes a duty away, and so makes the patch dirty again. */
    vec_foreach(setback, &drafter->setbacks)
        posts_give_up(space, setback->duty, setback->reason);
}

static void label_frame(struct drafter *drafter, const struct position *frame)
{
    remote_addr pc = arch_pc(&frame->regs);
    const struct module *module = module_of_code(drafter->space, pc);
    struct instruction step;
    map_put(&drafter->labels, pc, drafter);
    struct bytes code = module ? module_bytes_at(module, pc) : (struct bytes){0};
    if ((frame->may_be_fault || arch_faults_unmarked(code)) && arch_decode(code, pc, &step))
        map_put(&drafter->labels, pc + step.length, drafter);
}

void drafts_make(struct space *space, const struct positions *positions)
{
    struct jump *jump = space->jump;
    struct drafter drafter = {.space = space};
    vec_foreach(position, positions)
        if (position->context)
            label_frame(&drafter, position);
    vec_foreach(address, &jump->faults)
        map_put(&drafter.labels, *address, &drafter);
    while (jump->dirty.len) {
        struct patch *patch = patches_find(jump, vec_pop(&jump->dirty));
        if (patch && patch->is_dirty)
            draft_patch(&drafter, patch);
    }
    map_free(&drafter.labels);
    vec_free(&drafter.setbacks);
    buffer_free(&drafter.code);
}

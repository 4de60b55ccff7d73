#include "engine/jump/recipes.h"

#include "capture/capture.h"
#include "engine/jump/form.h"
#include "engine/jump/sieve.h"

static const char *logging_init(struct logging *logging, const struct probe_request *request)
{
    const struct plan *plan = request->plan;
    if (request->needs_stop)
        return "its trigger steers the recording, which needs a stop";
    logging->is_plain = !plan;
    if (!plan)
        return NULL;
    if (plan->backtrace)
        return "a backtrace needs a stop";
    for (size_t i = 0; i < request->condition_count; i++)
        sieve_add(&logging->sieve, request->conditions[i], &plan->entry);
    if (!sieve_is_useful(&logging->sieve))
        vec_free(&logging->sieve);
    const char *refusal = form_init(&logging->exit, &plan->exit, NULL, NULL);
    if (!refusal)
        refusal = form_init(&logging->entry, &plan->entry, &logging->sieve, &logging->exit);
    logging->is_plain = !refusal &&
                        form_find_plain(&logging->entry, &plan->entry, &logging->plain_entry) &&
                        form_find_plain(&logging->exit, &plan->exit, &logging->plain_exit);
    return refusal;
}

const struct logging *logging_of(struct probe *probe)
{
    if (!probe->logging) {
        probe->logging = NEW(struct logging);
        probe->logging->refusal = logging_init(probe->logging, &probe->request);
    }
    return probe->logging;
}

void jump_forget_probe(struct probe *probe)
{
    if (!probe->logging)
        return;
    form_free(&probe->logging->entry);
    form_free(&probe->logging->exit);
    vec_free(&probe->logging->sieve);
    free(probe->logging);
}

/* NULL if the form needs none. What the process does not have yet is 0, and reads as nothing. */
static uint64_t *addresses_of(struct space *space, const struct use *use, const struct form *form)
{
    if (!form_needs_addresses(form))
        return NULL;
    struct scene scene = {.tid = space->memory.tid,
                          .memory = &space->memory,
                          .layout = &space->layout,
                          .bias = use->bias};
    uint64_t *addresses = xcalloc(form->count, sizeof *addresses);
    for (size_t i = 0; i < form->count; i++) {
        const struct read *read = &form->reads[i];
        if (read->kind == READ_MODULE_ADDRESS)
            addresses[i] = use->bias + read->number;
        else if (read->kind == READ_LINKED_ADDRESS &&
                 !capture_link(space->engine->capture, use->probe->request.plan, &scene,
                               read->number, &addresses[i]))
            addresses[i] = 0;
    }
    return addresses;
}

uint64_t post_addresses_hash(struct space *space, const struct post *post)
{
    uint64_t hash = 0;
    vec_foreach(use, &post->members) {
        const struct form *forms[] = {&use->probe->logging->entry, &use->probe->logging->exit};
        for (size_t i = 0; i < COUNT(forms); i++) {
            AUTO_FREE uint64_t *addresses = addresses_of(space, use, forms[i]);
            if (addresses)
                hash = hash * 31 + map_hash(addresses, forms[i]->count * sizeof *addresses);
        }
    }
    return hash;
}

static struct recipe *recipe_new(struct jump_engine *jumps, const struct duty *duty, size_t room)
{
    struct recipe *recipe = xcalloc(1, sizeof *recipe + room * sizeof *recipe->portions);
    recipe->kind = duty->kind;
    recipe->address = duty->address;
    while (!jumps->unused_ids.len) {
        if (jumps->recipes.len) /* 0 is a gap's */
            vec_push(&jumps->unused_ids, (uint32_t)jumps->recipes.len);
        vec_push(&jumps->recipes, NULL);
    }
    recipe->id = vec_pop(&jumps->unused_ids);
    jumps->recipes.items[recipe->id] = recipe;
    return recipe;
}

void recipe_free(struct engine *engine, struct recipe *recipe)
{
    for (size_t i = 0; i < recipe->count; i++) {
        struct probe *probe = recipe->portions[i].use.probe;
        if (--probe->recipes == 0 && probe->removed)
            engine->has_idle_probes = true;
    }
    engine->jump->recipes.items[recipe->id] = NULL;
    vec_push(&engine->jump->unused_ids, recipe->id);
    free(recipe);
}

/* Many functions return to one indirect call, and most of them want the same register. */
static uint32_t add_section(struct space *space, struct taps *taps, struct tap *tap,
                            struct section *sections, const struct use *use)
{
    const struct logging *logging = use->probe->logging;
    const struct form *form = tap->kind == TAP_ENTRY ? &logging->entry : &logging->exit;
    uint32_t at = tap_header_size(tap->kind);
    for (size_t i = 0; i < tap->section_count; at += sections[i++].form->size)
        if (tap->kind != TAP_ENTRY && form_same(sections[i].form, form))
            return at;
    uint64_t *addresses = addresses_of(space, use, form);
    vec_push(&taps->memory, addresses);
    sections[tap->section_count++] = (struct section){form, addresses};
    return at;
}

bool taps_add(struct space *space, struct taps *taps, const struct duty *duties, size_t count)
{
    const struct map *posts = &space->jump->posts;
    size_t room = 0;
    for (size_t i = 0; i < count; i++)
        room += ((const struct post *)map_get(posts, duties[i].post))->members.len;
    struct recipe *recipe = recipe_new(space->engine->jump, duties, room);
    struct section *sections = xcalloc(room, sizeof *sections);
    struct tap tap = {duties->kind, duties->address, recipe->id, .sections = sections};
    vec_push(&taps->recipes, recipe);
    vec_push(&taps->memory, sections);
    for (size_t i = 0; i < count; i++) {
        const struct post *post = map_get(posts, duties[i].post);
        vec_foreach(use, &post->members) {
            use->probe->recipes++;
            recipe->portions[recipe->count++] =
                (struct portion){*use, add_section(space, taps, &tap, sections, use)};
        }
    }

    const struct post *post = map_get(posts, duties->post);
    if (count == 1 && post->sieves)
        tap.mark_salt = post->salt;
    tap.can_reenter = post->by_callers;
    if (tap.kind == TAP_ENTRY && post->sieves)
        tap.sieve = &post->members.items->probe->logging->sieve;
    if (post->keeps) {
        tap.kept_salt = post->salt;
        tap.keeps_for = &post->members.items->probe->logging->exit;
    }
    if (tap.kind == TAP_ENTRY && post->by_callers)
        tap.caller_salt = post->caller_salt;
    vec_push(&taps->list, tap);

    uint64_t most = tap_header_size(tap.kind);
    for (size_t i = 0; i < tap.section_count; i++)
        most += sections[i].form->most_size;
    return most <= ring_largest_record(space->engine->jump->ring_size);
}

void taps_free(struct engine *engine, struct taps *taps)
{
    vec_foreach(recipe, &taps->recipes)
        recipe_free(engine, *recipe);
    vec_foreach(memory, &taps->memory)
        free(*memory);
    vec_free(&taps->list);
    vec_free(&taps->recipes);
    vec_free(&taps->memory);
}

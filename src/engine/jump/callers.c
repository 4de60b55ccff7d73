#include "engine/jump/callers.h"

#include "engine/jump/patches.h"

enum {
    /* For a few functions, callers are tapped before they call; for many, only those that do. */
    FEW_POSTS = 64,
    CALLERS_IN_ADVANCE = 64,
    STOPS_FOR_A_HOLD = 3, /* about what it costs, with one more for each thread */
};

/* Puts the caller in the stubs' table, or takes it out. One that is pushed out comes by again. */
static void set_listed(struct space *space, const struct post *post, remote_addr caller,
                       bool listed)
{
    uint64_t key = caller ^ post->caller_salt, ways[STUB_CALLER_WAYS];
    remote_addr at = space->jump->tables + offsetof(struct stub_tables, callers) +
                     sizeof key * arch_caller_index(key);
    if (!memory_read(&space->memory, at, ways, sizeof ways))
        return;
    size_t way = jump_new_salt(space) / 2 % COUNT(ways);
    for (size_t i = 0; i < COUNT(ways); i++)
        if (ways[i] == key || (!ways[i] && ways[way] != key))
            way = i;
    if (listed || ways[way] == key)
        memory_store(&space->memory, at + sizeof key * way, &(uint64_t){listed ? key : 0},
                     sizeof key);
}

void callers_unlist_all(const struct memory *memory, remote_addr tables)
{
    AUTO_FREE struct stub_tables *empty = NEW(struct stub_tables);
    memory_store(memory, tables + offsetof(struct stub_tables, callers), empty->callers,
                 sizeof empty->callers);
}

static void tap_caller(struct space *space, struct post *post, struct caller *caller)
{
    const char *reason;
    const struct patch *patch = patches_get(space, caller->address - 1, &reason);
    bool is_sound = patch && arch_body_follows_call(patch->body, caller->address - patch->bias);
    caller->state = is_sound ? CALLER_TAPPED : CALLER_REFUSED;
    if (is_sound)
        post_note_change(space->jump, post);
    if (is_sound && post->members.len)
        patches_add_duty(space, (struct duty){caller->address, TAP_RETURNED, post->address});
}

void callers_tap_known(struct space *space, struct post *post)
{
    if (space->engine->live_probes > FEW_POSTS)
        return;
    file_addrs found = {0};
    const struct patch *patch = patches_find(space->jump, post->address);
    patches_callers(space, post->address, CALLERS_IN_ADVANCE, &found);
    vec_foreach(address, &found) {
        vec_push(&post->callers, (struct caller){.address = patch->bias + *address});
        tap_caller(space, post, &vec_last(&post->callers));
    }
    vec_free(&found);
}

static struct caller *find_caller(const struct post *post, remote_addr address)
{
    vec_foreach(caller, &post->callers)
        if (caller->address == address)
            return caller;
    return NULL;
}

void callers_refuse(struct space *space, struct post *post, remote_addr address)
{
    set_listed(space, post, address, false);
    find_caller(post, address)->state = CALLER_REFUSED;
}

void callers_list(struct space *space, struct post *post)
{
    vec_foreach(caller, &post->callers) {
        if (caller->state == CALLER_TAPPED && post->members.len) {
            set_listed(space, post, caller->address, true);
            caller->state = CALLER_LISTED;
        }
    }
}

void callers_meet(struct space *space, struct post *post, remote_addr address)
{
    /* Generated code can have any number of callers, and none of them is ever patched. */
    if (!post->by_callers || !layout_find(&space->layout, address))
        return;
    if (!find_caller(post, address))
        vec_push(&post->callers, (struct caller){.address = address});
    struct caller *caller = find_caller(post, address);
    if (caller->state == CALLER_LISTED)
        set_listed(space, post, address, true);
    if (caller->state == CALLER_STRANGE && ++caller->stops >= STOPS_FOR_A_HOLD + space->threads.len)
        tap_caller(space, post, caller);
    if (space->jump->changed.len && budget_warrants_pause(&space->engine->budget))
        jump_schedule(space);
}

void callers_forget_code(struct space *space, struct post *post, struct span span)
{
    size_t kept = 0;
    vec_foreach(caller, &post->callers) {
        if (!span_holds(span, caller->address))
            post->callers.items[kept++] = *caller;
        else if (caller->state == CALLER_LISTED)
            set_listed(space, post, caller->address, false);
    }
    post->callers.len = kept;
}

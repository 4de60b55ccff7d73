#include "engine/jump/posts.h"

#include "engine/calls.h"
#include "engine/jump/callers.h"
#include "engine/jump/patches.h"
#include "engine/jump/recipes.h"
#include "engine/probes.h"
#include "engine/trap/exits.h"

static bool has_duty(const struct caller *caller)
{
    return caller->state == CALLER_TAPPED || caller->state == CALLER_LISTED;
}

static void for_duties(struct space *space, const struct post *post,
                       void change(struct space *, struct duty))
{
    if (!post->members.len)
        return;
    change(space, (struct duty){post->address, TAP_ENTRY, post->address});
    vec_foreach(address, &post->returns)
        change(space, (struct duty){*address, TAP_LEAVING, post->address});
    vec_foreach(caller, &post->callers)
        if (has_duty(caller))
            change(space, (struct duty){caller->address, TAP_RETURNED, post->address});
}

static void retract(struct space *space, struct post *post)
{
    for_duties(space, post, patches_remove_duty);
    post_note_change(space->jump, post);
}

static void publish(struct space *space, struct post *post)
{
    post->salt = jump_new_salt(space);
    for_duties(space, post, patches_add_duty);
}

static void refuse(struct space *space, struct post *post, const char *reason)
{
    retract(space, post);
    post->members.len = 0;
    post->refusal = reason;
}

static struct post *post_new(struct space *space, remote_addr address)
{
    struct post *post = NEW(struct post);
    *post = (struct post){.address = address, .caller_salt = jump_new_salt(space)};
    map_put(&space->jump->posts, address, post);
    const struct patch *patch = patches_get(space, address, &post->refusal);
    if (!patch)
        return post;
    file_addrs returns = {0};
    post->by_callers = address != patch->span.start || !arch_body_returns(patch->body, &returns);
    for (size_t i = 0; i < returns.len && !post->by_callers; i++)
        vec_push(&post->returns, patch->bias + returns.items[i]);
    vec_free(&returns);
    if (post->by_callers)
        callers_tap_known(space, post);
    return post;
}

static void post_free(struct post *post)
{
    vec_free(&post->members);
    vec_free(&post->returns);
    vec_free(&post->callers);
    free(post);
}

/* The loader's and the GOT's uses are bookkeeping, and no probe's way of seeing calls. */
static bool sees_calls(const struct use *use)
{
    return use->kind != USE_RESOLVER && use->kind != USE_LOAD && !use->probe->removed;
}

static const char *use_refusal(const struct use *use)
{
    if (use->kind == USE_POINT)
        return "an inlined copy has no entry of its own to patch";
    if (use->kind == USE_CALL)
        return "it is called straight through the GOT, with no PLT to patch";
    return logging_of(use->probe)->refusal;
}

/* One site's uses are served in their order, so either all are logged or none. */
static const char *site_refusal(const struct space *space, const struct site *site)
{
    if (space->jump->refusal)
        return space->jump->refusal;
    if (space->has_go)
        return "Go moves its stacks and walks its own frames";
    vec_foreach(use, &site->uses)
        if (sees_calls(use) && use_refusal(use))
            return "another probe at its entry needs a stop";
    return NULL;
}

static void tell_fallback(struct space *space, const struct site *site, const char *reason)
{
    vec_foreach(use, &site->uses)
        if (sees_calls(use))
            probe_fall_back(space->engine, use->probe,
                            use_refusal(use) ? use_refusal(use) : reason);
}

static bool is_member(const struct site *site, size_t index)
{
    return site->uses.items[index].kind == USE_ENTRY && site_use_is_awake(site, index);
}

static bool has_same_members(const struct post *post, const struct site *site)
{
    size_t count = 0;
    for (size_t i = 0; i < site->uses.len; i++)
        if (is_member(site, i) && (count == post->members.len ||
                                   post->members.items[count++].probe != site->uses.items[i].probe))
            return false;
    return count == post->members.len;
}

#define KEEPS "its spec reads, at the return, through a value from the entry, "

static bool would_keep(const struct site *site, size_t *members)
{
    bool keeps = false;
    *members = 0;
    for (size_t i = 0; i < site->uses.len; i++) {
        *members += is_member(site, i);
        keeps |= is_member(site, i) && site->uses.items[i].probe->logging->exit.kept;
    }
    return keeps;
}

static void review_post(struct space *space, struct post *post, const struct site *site)
{
    if (has_same_members(post, site) && post->addresses_hash == post_addresses_hash(space, post))
        return;
    retract(space, post);
    post->members.len = 0;
    for (size_t i = 0; i < site->uses.len; i++)
        if (is_member(site, i))
            vec_push(&post->members, site->uses.items[i]);
    post->addresses_hash = post_addresses_hash(space, post);
    post->keeps = post->members.len && post->members.items->probe->logging->exit.kept;
    /* A loop back to the entry would be judged anew, though it is the same call. */
    post->sieves = post->members.len == 1 && post->members.items->probe->logging->sieve.len &&
                   !arch_body_reenters(patches_find(space->jump, post->address)->body);
    publish(space, post);
}

static void review_site(struct space *space, const struct site *site)
{
    bool is_used = false;
    vec_foreach(use, &site->uses)
        is_used |= sees_calls(use);
    if (!is_used)
        return;
    const char *refusal = site_refusal(space, site);
    struct post *post = map_get(&space->jump->posts, site->address);
    if (!refusal && !post)
        post = post_new(space, site->address);
    if (!refusal && post->refusal)
        refusal = post->refusal;
    size_t members;
    if (!refusal && would_keep(site, &members) && (members > 1 || post->by_callers))
        refusal = members > 1 ? KEEPS "and another session traces it too"
                              : KEEPS "and it can leave other than by a return";
    if (post)
        post->is_wanted = !refusal || post->refusal;
    if (refusal)
        tell_fallback(space, site, refusal);
    else
        review_post(space, post, site);
}

static void drop_if_unwanted(struct space *space, struct post *post)
{
    if (post && !post->is_wanted)
        refuse(space, post, NULL);
}

static void review_all(struct space *space)
{
    map_foreach(entry, &space->jump->posts)
        ((struct post *)entry->value)->is_wanted = false;
    /* In order of address, as the patches are kept: any other would take quadratic time. */
    remote_addrs addresses = {0};
    map_foreach(entry, &space->sites)
        vec_push(&addresses, entry->key);
    vec_sort(&addresses, vec_compare_u64);
    vec_foreach(address, &addresses)
        review_site(space, site_find(space, *address));
    vec_free(&addresses);
    map_foreach(entry, &space->jump->posts)
        drop_if_unwanted(space, entry->value);
}

void posts_review(struct space *space)
{
    struct jump *jump = space->jump;
    if (!jump->is_reviewed)
        review_all(space);
    for (size_t i = 0; jump->is_reviewed && i < jump->noticed.len; i++) {
        const struct site *site = site_find(space, jump->noticed.items[i]);
        if (site) {
            review_site(space, site);
            drop_if_unwanted(space, map_get(&jump->posts, site->address));
        }
    }
    jump->is_reviewed = true;
    vec_free(&jump->noticed);
}

void posts_give_up(struct space *space, struct duty duty, const char *reason)
{
    struct post *post = map_get(&space->jump->posts, duty.post);
    if (!post->members.len || (duty.kind == TAP_LEAVING && post->by_callers))
        return;
    post_note_change(space->jump, post);
    post->has_lost_exit = true;
    if (duty.kind == TAP_ENTRY) {
        refuse(space, post, reason);
    } else if (duty.kind == TAP_RETURNED) {
        patches_remove_duty(space, duty);
        callers_refuse(space, post, duty.address);
    } else if (post->keeps) {
        refuse(space, post, KEEPS "and one of its returns has no room for a jump");
    } else {
        retract(space, post);
        post->by_callers = true;
        post->returns.len = 0;
        publish(space, post);
        callers_tap_known(space, post);
    }
}

void posts_refuse_changed(struct space *space, const char *reason)
{
    map_foreach(entry, &space->jump->posts) {
        struct post *post = entry->value;
        if (post->has_changed && post->members.len)
            refuse(space, post, reason);
    }
}

static bool has_member(const struct post *post, const struct probe *probe)
{
    vec_foreach(use, &post->members)
        if (use->probe == probe)
            return true;
    return false;
}

/* A call keeps the spec that it entered with, so one that its stubs have left gets a trap. */
static void hand_over_calls(struct space *space, struct process *process)
{
    call_list calls = calls_list(process);
    vec_foreach(each, &calls) {
        struct call *call = *each;
        const struct post *post = map_get(&space->jump->posts, call->site);
        if (call->is_logged && (!post || post->has_lost_exit || !has_member(post, call->probe))) {
            call->is_logged = false;
            exits_watch(space, call);
        }
    }
    vec_free(&calls);
}

static void settle_site(struct space *space, const struct post *post)
{
    struct site *site = site_find(space, post->address);
    if (!site)
        return;
    vec_foreach(use, &site->uses)
        use->is_logged = use->kind == USE_ENTRY && has_member(post, use->probe);
    if (post->refusal)
        tell_fallback(space, site, post->refusal);
    site_settle(space, site);
}

static void add_speakers(struct jump *jump, const struct post *post)
{
    vec_foreach(use, &post->members) {
        bool is_known = false;
        vec_foreach(speaker, &jump->speakers)
            is_known |= (*speaker)->request.channel == use->probe->request.channel;
        if (!is_known)
            vec_push(&jump->speakers, use->probe);
    }
}

void posts_choose_speakers(struct jump *jump)
{
    if (jump->speakers.len)
        return;
    map_foreach(entry, &jump->posts)
        add_speakers(jump, entry->value);
}

void posts_settle(struct space *space)
{
    struct jump *jump = space->jump;
    vec_foreach(process, &space->processes)
        hand_over_calls(space, *process);
    vec_foreach(address, &jump->changed) {
        struct post *post = map_get(&jump->posts, *address);
        if (!post)
            continue;
        post->has_changed = post->has_lost_exit = false;
        settle_site(space, post);
        callers_list(space, post);
        if (!post->is_wanted)
            post_free(map_remove(&jump->posts, *address));
    }
    jump->changed.len = jump->speakers.len = 0;
}

void posts_forget_code(struct space *space, struct span span)
{
    remote_addrs gone = {0};
    map_foreach(entry, &space->jump->posts) {
        callers_forget_code(space, entry->value, span);
        if (span_holds(span, entry->key))
            vec_push(&gone, entry->key);
    }
    vec_foreach(address, &gone) {
        struct post *post = map_remove(&space->jump->posts, *address);
        retract(space, post);
        post_free(post);
    }
    vec_free(&gone);
}

void posts_inherit(struct jump *jump, const struct jump *parent)
{
    map_reserve(&jump->posts, parent->posts.len);
    map_foreach(entry, &parent->posts) {
        struct post *post = xmemdup(entry->value, sizeof *post);
        vec_unshare(&post->members);
        vec_unshare(&post->returns);
        vec_unshare(&post->callers);
        map_put(&jump->posts, post->address, post);
    }
    vec_append(&jump->changed, &parent->changed);
}

void posts_forget(struct jump *jump)
{
    map_foreach(entry, &jump->posts)
        post_free(entry->value);
    map_free(&jump->posts);
    vec_free(&jump->changed);
    vec_free(&jump->speakers);
}

#include "engine/trap/exits.h"

#include "engine/modules.h"
#include "engine/probes.h"
#include "engine/trap/sites.h"

enum {
    MOST_STRAYS = 64,
    MOST_FRAGMENTS = 256
};

struct cover {
    VEC(struct site *) sites;
    VEC(struct span) code; /* what has been searched */
    size_t open_calls;
    uint16_t popped; /* by its returns, beside the return address */
    bool armed;
    bool has_jumps; /* indirect ones, each of which costs a stop */
    bool has_holes; /* code that could not be searched */
};

static void add_site(struct space *space, struct cover *cover, remote_addr address)
{
    struct site *site;
    AUTO(error) struct error *err = site_get(space, address, &site);
    if (!err && cover->armed)
        err = site_arm(space, site);
    cover->has_holes |= err != NULL;
    if (err)
        return;
    site->covers += cover->armed;
    vec_push(&cover->sites, site);
}

/* A PLT is one extent, so a stub that only jumps on is taken by itself. */
static bool find_extent(const struct module *module, remote_addr address, struct span *out)
{
    struct instruction step;
    remote_addr at = address;
    for (int count = 0; count < 2 && arch_decode(module_bytes_at(module, at), at, &step); count++) {
        at += step.length;
        *out = (struct span){address, at};
        if (step.flow == FLOW_INDIRECT_JUMP || step.flow == FLOW_RETURN || step.flow == FLOW_JUMP)
            return true;
        if (step.flow != FLOW_NEXT)
            break;
    }
    return module_code_extent(module, address, out);
}

static bool has_searched(const struct cover *cover, remote_addr address)
{
    vec_foreach(span, &cover->code)
        if (span_holds(*span, address))
            return true;
    return false;
}

static void search(struct space *space, struct cover *cover, remote_addr address)
{
    const struct module *module = module_of_code(space, address);
    struct span extent;
    struct instruction step = {.flow = FLOW_HALT};
    if (has_searched(cover, address))
        return;
    if (!module || cover->code.len == MOST_FRAGMENTS || !find_extent(module, address, &extent)) {
        cover->has_holes = true;
        return;
    }
    vec_push(&cover->code, extent);
    for (remote_addr at = extent.start; at < extent.end; at += step.length) {
        if (!arch_decode(module_bytes_at(module, at), at, &step)) {
            cover->has_holes = true;
            return;
        }
        cover->popped |= step.popped;
        cover->has_jumps |= step.flow == FLOW_INDIRECT_JUMP;
        if (step.flow == FLOW_RETURN || step.flow == FLOW_INDIRECT_JUMP)
            add_site(space, cover, at);
        else if (step.flow == FLOW_BRANCH || step.flow == FLOW_JUMP)
            search(space, cover, step.target);
    }
    /* Hand-written code can run on into the next function. */
    if (step.flow == FLOW_NEXT || step.flow == FLOW_BRANCH)
        search(space, cover, extent.end);
}

/* A call through the GOT is still on its instruction, and has its callee's address in the slot. */
static remote_addr callee_of(const struct space *space, const struct call *call)
{
    remote_addr callee = call->function;
    if (call->slot)
        memory_read(&space->memory, call->slot, &callee, sizeof callee);
    return callee;
}

static struct cover *cover_get(struct space *space, remote_addr function)
{
    struct cover *cover = map_get(&space->covers, function);
    if (!cover) {
        cover = NEW(struct cover);
        map_put(&space->covers, function, cover);
        search(space, cover, function);
    }
    return cover;
}

static void use_cover(struct space *space, struct call *call, struct cover *cover)
{
    exits_release(call);
    call->cover = cover;
    cover->open_calls++;
    if (cover->armed)
        return;
    cover->armed = true;
    vec_push(&space->armed_covers, cover);
    vec_foreach(site, &cover->sites) {
        AUTO(error) struct error *err = site_arm(space, *site);
        cover->has_holes |= err != NULL;
        (*site)->covers++;
    }
}

/* What is on the stack need not be a return address: `_start` has none. */
static struct site *return_site(struct space *space, remote_addr address)
{
    struct site *site = site_find(space, address);
    if (site && site->is_return)
        return site;
    const struct module *module = module_of_code(space, address);
    if (!module)
        return NULL;
    remote_addr start = address - module->text.start < ARCH_MAX_INSTRUCTION
                            ? module->text.start
                            : address - ARCH_MAX_INSTRUCTION;
    struct bytes before = module_bytes_at(module, start);
    if (before.len <= address - start || !arch_ends_in_call(bytes_of(before.data, address - start)))
        return NULL;
    AUTO(error) struct error *err = site_get(space, address, &site);
    if (!err)
        site->is_return = true;
    return err ? NULL : site;
}

static bool is_cheap(const struct cover *cover)
{
    return !cover->has_holes && !cover->has_jumps;
}

static void report_holes(struct space *space, const struct call *call)
{
    if (call->cover->has_holes)
        probe_miss(space->engine, call->probe,
                   "some of its returns cannot be seen, and will show as unwound");
}

void exits_watch(struct space *space, struct call *call)
{
    struct site *site = return_site(space, call->return_address);
    struct cover *cover = space->armed_covers.len ? map_get(&space->covers, call->function) : NULL;
    if (site && site->strays >= MOST_STRAYS)
        cover = cover_get(space, callee_of(space, call));
    else if (cover && !cover->armed)
        cover = NULL;
    if (site && !(cover && is_cheap(cover))) {
        AUTO(error) struct error *err = site_arm(space, site);
        if (!err) {
            call->return_site = site;
            site->returns++;
            return;
        }
    }
    use_cover(space, call, cover_get(space, callee_of(space, call)));
    report_holes(space, call);
}

void exits_release(struct call *call)
{
    if (call->return_site)
        TAKE(call->return_site)->returns--;
    if (call->cover)
        TAKE(call->cover)->open_calls--;
}

static bool has_code_in(const struct cover *cover, struct span span)
{
    vec_foreach(code, &cover->code)
        if (span_holds(span, code->start))
            return true;
    return false;
}

bool exits_watch_code(const struct call *call, struct span span)
{
    return call->cover && has_code_in(call->cover, span);
}

/*
 * Only the stopped thread's calls are sure to be still inside their callees. Another thread can be
 * past the callee's return, and on its way to the site.
 */
static void move_to_covers(struct thread *thread, const struct site *site)
{
    struct space *space = thread_space(thread);
    const struct track *track = track_place(thread, arch_sp(&thread->regs)).track;
    for (struct call *call = track->guessed ? NULL : track->top; call; call = call->below) {
        struct cover *cover =
            call->return_site == site ? cover_get(space, callee_of(space, call)) : NULL;
        if (cover && is_cheap(cover))
            use_cover(space, call, cover);
    }
}

const struct call *exits_popping_call(struct thread *thread, const struct site *site)
{
    const struct call *call = thread->last_track->top;
    remote_addr frame = arch_frame_after_return(&thread->regs);
    if (!call || call->return_site != site || frame - call->place.key > UINT16_MAX)
        return NULL;
    struct space *space = thread_space(thread);
    return cover_get(space, callee_of(space, call))->popped == frame - call->place.key ? call
                                                                                       : NULL;
}

void exits_note_stray(struct thread *thread, struct site *site)
{
    if (++site->strays % MOST_STRAYS == 0 && site->returns)
        move_to_covers(thread, site);
    site_relax(thread_space(thread), site);
}

void exits_follow_jump(struct space *space, struct call *call, remote_addr target)
{
    search(space, call->cover, target);
    report_holes(space, call);
}

static void disarm(struct space *space, struct cover *cover)
{
    cover->armed = false;
    vec_remove_value(&space->armed_covers, cover);
    vec_foreach(site, &cover->sites) {
        (*site)->covers--;
        site_relax(space, *site);
    }
}

void covers_relax(struct space *space)
{
    for (size_t i = space->armed_covers.len; i-- > 0;)
        if (!space->armed_covers.items[i]->open_calls)
            disarm(space, space->armed_covers.items[i]);
}

static void cover_free(struct cover *cover)
{
    vec_free(&cover->sites);
    vec_free(&cover->code);
    free(cover);
}

void covers_forget_code(struct space *space, struct span span)
{
    VEC(remote_addr) gone = {0};
    map_foreach(entry, &space->covers)
        if (span_holds(span, entry->key) || has_code_in(entry->value, span))
            vec_push(&gone, entry->key);
    vec_foreach(function, &gone) {
        struct cover *cover = map_get(&space->covers, *function);
        if (cover->open_calls)
            continue;
        if (cover->armed)
            disarm(space, cover);
        cover_free(map_remove(&space->covers, *function));
    }
    vec_free(&gone);
}

void covers_forget(struct space *space)
{
    map_foreach(entry, &space->covers)
        cover_free(entry->value);
    map_free(&space->covers);
    vec_free(&space->armed_covers);
}

#include "engine/trap/hooks.h"

#include "engine/shelf.h"
#include "engine/trap/sites.h"
#include "engine/trap/syscalls.h"

#include <errno.h>
#include <sys/syscall.h>

/* The searches go by bytes. With no table to say where the function starts, they are believed. */
static bool starts_instruction(struct image *image, file_addr address)
{
    struct span extent;
    struct instruction step;
    if (!image_code_extent(image, address, &extent))
        return true;
    file_addr at = extent.start;
    while (at < address && arch_decode(image_bytes_at(image, at), at, &step))
        at += step.length;
    return at == address;
}

static enum turn turn_of(struct image *image, const struct code_match *call)
{
    if (call->detail != SYS_rt_sigprocmask)
        return TURN_SYSCALL;
    struct span function = {call->address, call->address};
    image_code_extent(image, call->address, &function);
    struct bytes before = image_bytes_at(image, function.start);
    before.len = call->address - function.start;
    long how = arch_first_argument(before);
    return how < 0 ? TURN_ANY_MASK : how == SIG_BLOCK ? TURN_BLOCKING : TURN_SYSCALL;
}

static void add_matches(struct shelved *entry, code_matches *matches, enum hook hook)
{
    vec_foreach(match, matches)
        if (!match->anchor || starts_instruction(entry->image, match->anchor))
            vec_push(&entry->hooks,
                     (struct hook_place){.hook = hook,
                                         .address = match->address,
                                         .turn = hook == HOOK_SYSCALL ? turn_of(entry->image, match)
                                                                      : TURN_PLAIN});
    matches->len = 0;
}

static void add_function(struct shelved *entry, const char *name, enum hook hook)
{
    file_addr address = image_lookup(entry->image, name);
    if (address)
        vec_push(&entry->hooks, (struct hook_place){.hook = hook, .address = address});
}

static void add_failures(struct shelved *entry, struct bytes code, file_addr start)
{
    static const long waits[] = {ARCH_SYS_EPOLL_WAIT, SYS_epoll_pwait, SYS_epoll_pwait2,
                                 SYS_rt_sigtimedwait, SYS_semtimedop,  SYS_semop};
    code_matches calls = {0};
    arch_find_syscalls(code, start, waits, COUNT(waits), &calls);
    vec_foreach(call, &calls) {
        struct bytes rest = image_bytes_at(entry->image, call->address);
        file_addr path = arch_syscall_failure_path(rest, call->address);
        struct instruction step;
        if (path && starts_instruction(entry->image, call->anchor) &&
            arch_decode(rest, call->address, &step))
            vec_push(&entry->hooks, (struct hook_place){HOOK_FAILURE, path, (int)call->detail,
                                                        call->address + step.length, TURN_PLAIN});
    }
    vec_free(&calls);
}

static void add_any_syscall(struct shelved *entry)
{
    file_addr at = image_lookup(entry->image, "syscall");
    struct instruction step = {0};
    while (at && arch_decode(image_bytes_at(entry->image, at), at, &step) && step.flow == FLOW_NEXT)
        at += step.length;
    if (step.flow == FLOW_SYSCALL)
        vec_push(
            &entry->hooks,
            (struct hook_place){.hook = HOOK_ANY_SYSCALL, .address = at, .turn = TURN_ANY_MASK});
}

/* Where the file has syscall(2): the function itself, or its slot in the GOT. 0 if nowhere. */
static file_addr raw_target(struct image *image)
{
    const struct binding *import = image_import(image, "syscall");
    return import ? import->slot : image_lookup(image, "syscall");
}

static bool leads_to(struct image *image, file_addr at, file_addr target)
{
    struct instruction step;
    for (int count = 0; count < 16 && arch_decode(image_bytes_at(image, at), at, &step); count++) {
        bool is_direct = step.flow == FLOW_CALL || step.flow == FLOW_JUMP;
        if (step.flow != FLOW_NEXT && (!is_direct || step.target == target))
            return step.target == target || step.operand == target;
        at = is_direct ? step.target : at + step.length;
    }
    return false;
}

/* A hook in syscall(2) itself would slow every futex that goes that way. */
static void add_raw_calls(struct shelved *entry, struct bytes code, file_addr start)
{
    static const long numbers[] = {SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_seccomp,
                                   SYS_userfaultfd};
    file_addr target = raw_target(entry->image);
    code_matches moves = {0};
    for (size_t i = 0; target && i < COUNT(numbers); i++)
        arch_find_first_arguments(code, start, numbers[i], &moves);
    vec_foreach(move, &moves)
        if (leads_to(entry->image, move->address, target) &&
            starts_instruction(entry->image, move->anchor))
            vec_push(&entry->hooks,
                     (struct hook_place){.hook = HOOK_RAW_CALL, .address = move->address});
    vec_free(&moves);
}

/* It defines one, or it catches exceptions with no unwinder to import. */
static bool has_unwinder(struct image *image)
{
    if (image_lookup(image, "_Unwind_Resume") || image_lookup(image, "unw_resume"))
        return true;
    return !image_import(image, "_Unwind_Resume") && image_has_section(image, ".gcc_except_table");
}

static void search(struct shelved *entry, struct bytes code, file_addr start)
{
    size_t count;
    const long *calls = syscalls_hooked(&count);
    code_matches matches = {0};
    add_raw_calls(entry, code, start);
    if (entry->is_runtime) {
        add_failures(entry, code, start);
        arch_find_syscalls(code, start, calls, count, &matches);
        add_matches(entry, &matches, HOOK_SYSCALL);
        arch_find_sigreturns(code, start, &matches);
        add_matches(entry, &matches, HOOK_SIGRETURN);
    }
    if (entry->is_runtime || has_unwinder(entry->image))
        arch_find_landings(code, start, &matches);
    add_matches(entry, &matches, HOOK_LANDING);
    vec_free(&matches);
}

void hooks_prepare(struct engine *engine, struct image *image)
{
    struct shelved *entry = shelf_entry(engine, image);
    if (entry->has_hooks)
        return;
    entry->has_hooks = true;
    add_function(entry, "_dl_debug_state", HOOK_LOADER);
    add_function(entry, "setcontext", HOOK_SET_CONTEXT);
    add_function(entry, "swapcontext", HOOK_SWAP_CONTEXT);
    add_function(entry, "runtime.Goexit", HOOK_STACK_END);
    add_function(entry, "seccomp_load", HOOK_RAW_CALL);
    add_any_syscall(entry);
    size_t count;
    const struct segment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        if (segments[i].executable)
            search(entry, image_bytes_at(image, segments[i].address), segments[i].address);
}

static void make_sites(struct space *space, const struct module *module, site_list *sites)
{
    hooks_prepare(space->engine, module->image);
    vec_foreach(hook, &shelf_entry(space->engine, module->image)->hooks) {
        struct site *site;
        AUTO(error) struct error *err = site_get(space, module->bias + hook->address, &site);
        if (err && err->number != ESRCH)
            engine_warn(space->engine,
                        "cannot watch %#lx in %s, so calls can be missed or end late: %s",
                        hook->address, image_name(module->image), err->message);
        if (err)
            continue;
        site->hook = hook->hook;
        site->turn = hook->turn;
        site->wait_number = hook->wait_number;
        site->wait_end = module->bias + hook->wait_end;
        vec_push(sites, site);
        if (site->turn != TURN_PLAIN)
            site_prepare(space, site);
        if (site->hook == HOOK_ANY_SYSCALL)
            space->any_syscall = site->address;
        if (site->hook == HOOK_SYSCALL && !space->sentinel)
            space->sentinel = site;
    }
}

void hooks_place(struct space *space, const struct module *modules, size_t count)
{
    site_list sites = {0};
    for (size_t i = 0; i < count; i++)
        make_sites(space, &modules[i], &sites);
    for (unsigned turn = GUARD_TURNS; turn-- > 0;)
        vec_foreach(site, &sites)
            if ((*site)->turn == turn)
                site_settle(space, *site);
    vec_free(&sites);
}

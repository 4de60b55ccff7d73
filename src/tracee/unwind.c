/*
 * libunwind-ptrace goes first. It cannot find the tables of a program that is static, deleted or
 * linked by lld, and knows nothing of .debug_frame; a stack with such a frame is walked by the
 * rules that libdw gives.
 */
#include "tracee/unwind.h"

#include "arch/abi.h"
#include "base/map.h"
#include "debuginfo/stack.h"

#include <libunwind-ptrace.h>

enum {
    CACHED_PAGES = 8
};

struct page {
    remote_addr address;
    bool is_valid;
    uint8_t bytes[ARCH_PAGE_SIZE];
};

/** libunwind's caches, for one layout. */
struct space {
    unw_addr_space_t handle;
    bool is_beyond_it;
};

struct unwinder {
    struct map spaces; /* by layout generation */
    VEC(struct frame) frames;

    /* For one backtrace. */
    const struct scene *scene;
    struct regs regs; /* where the walk starts */
    struct page pages[CACHED_PAGES];
    size_t pages_used;
    VEC(remote_addr) callers; /* an address within each caller's present instruction */
};

/* libunwind hands its callbacks an argument of libunwind-ptrace's own. */
static _Thread_local struct unwinder *current;

struct unwinder *unwinder_new(void)
{
    return NEW(struct unwinder);
}

static void space_free(struct space *space)
{
    if (space && space->handle)
        unw_destroy_addr_space(space->handle);
    free(space);
}

void unwinder_free(struct unwinder *unwinder)
{
    map_foreach(entry, &unwinder->spaces)
        space_free(entry->value);
    map_free(&unwinder->spaces);
    vec_free(&unwinder->frames);
    vec_free(&unwinder->callers);
    free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder, uint64_t layout_generation)
{
    space_free(map_remove(&unwinder->spaces, layout_generation));
}

static bool read_word(struct unwinder *unwinder, remote_addr address, uint64_t *out)
{
    const struct scene *scene = unwinder->scene;
    size_t offset = address % ARCH_PAGE_SIZE;
    if (offset > ARCH_PAGE_SIZE - sizeof *out)
        return memory_read(scene->memory, address, out, sizeof *out);
    struct page *page = NULL;
    for (size_t i = 0; i < unwinder->pages_used && i < CACHED_PAGES; i++)
        if (unwinder->pages[i].address == address - offset)
            page = &unwinder->pages[i];
    if (!page) {
        page = &unwinder->pages[unwinder->pages_used++ % CACHED_PAGES];
        page->address = address - offset;
        page->is_valid = memory_read(scene->memory, page->address, page->bytes, ARCH_PAGE_SIZE);
    }
    memcpy(out, page->bytes + offset, sizeof *out);
    return page->is_valid;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                         void *argument)
{
    (void)space;
    (void)argument;
    return !writes && read_word(current, address, value) ? 0 : -UNW_EINVAL;
}

static int access_register(unw_addr_space_t space, unw_regnum_t reg, unw_word_t *value, int writes,
                           void *argument)
{
    (void)space;
    (void)argument;
    if (writes || reg < 0 || reg >= ABI_UNWOUND_REGISTERS)
        return -UNW_EBADREG;
    abi_read_register(&current->regs, NULL, reg, value, sizeof *value);
    return 0;
}

/* Any failure must stop it: on UNW_ENOINFO it would go on by guessing at frame pointers. */
static int find_tables(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                       int needs_rules, void *argument)
{
    const struct module *module = layout_find(current->scene->layout, pc);
    bool is_found = module && image_suits_libunwind(module->image) &&
                    _UPT_find_proc_info(space, pc, info, needs_rules, argument) == 0;
    return is_found ? 0 : -UNW_EUNSPEC;
}

static int no_dynamic_tables(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space;
    (void)argument;
    *address = 0;
    return -UNW_ENOINFO;
}

static struct space *space_of(struct unwinder *unwinder, uint64_t generation)
{
    struct space *space = map_get(&unwinder->spaces, generation);
    if (space)
        return space;
    unw_accessors_t accessors = _UPT_accessors;
    accessors.access_mem = access_memory;
    accessors.access_reg = access_register;
    accessors.find_proc_info = find_tables;
    accessors.get_dyn_info_list_addr = no_dynamic_tables;
    space = NEW(struct space);
    space->handle = unw_create_addr_space(&accessors, 0);
    space->is_beyond_it = !space->handle || unw_set_caching_policy(space->handle, UNW_CACHE_GLOBAL);
    map_put(&unwinder->spaces, generation, space);
    return space;
}

static const struct frame_rules *rules_at(const struct unwinder *unwinder, remote_addr pc)
{
    const struct module *module = layout_find(unwinder->scene->layout, pc);
    return module ? image_frame_rules(module->image, pc - module->bias, ABI_UNWOUND_REGISTERS)
                  : NULL;
}

/** A return address can already belong to the next line or function, so the call is one back. */
static remote_addr add_caller(struct unwinder *unwinder, const struct frame_rules *callee,
                              remote_addr pc)
{
    vec_push(&unwinder->callers, callee->is_signal_frame ? pc : pc - 1);
    return vec_last(&unwinder->callers);
}

static bool walk_with_libunwind(struct unwinder *unwinder)
{
    struct space *space = space_of(unwinder, unwinder->scene->layout->generation);
    void *process = space->is_beyond_it ? NULL : _UPT_create(unwinder->scene->tid);
    if (!process)
        return false;
    current = unwinder;
    unw_cursor_t cursor;
    unw_word_t pc = arch_pc(&unwinder->regs);
    int result = unw_init_remote(&cursor, space->handle, process) ? -UNW_EUNSPEC : 1;
    const struct frame_rules *rules;
    while (result > 0 && unwinder->callers.len < BACKTRACE_DEPTH_MAX &&
           (rules = rules_at(unwinder, pc)) &&
           rules->registers[ABI_PROGRAM_COUNTER].kind == RULE_FORMULA) {
        /* It also takes a frame pointer that is merely lost for the end of the stack. */
        result = unw_step(&cursor);
        if (result > 0 && unw_get_reg(&cursor, UNW_REG_IP, &pc) == 0)
            pc = add_caller(unwinder, rules, pc);
    }
    _UPT_destroy(process);
    space->is_beyond_it = result <= 0;
    return !space->is_beyond_it;
}

struct registers {
    uint64_t values[ABI_UNWOUND_REGISTERS];
    bool is_known[ABI_UNWOUND_REGISTERS];
    uint64_t frame_address;
};

static bool evaluate(struct unwinder *unwinder, const struct registers *registers,
                     const struct formula *formula, uint64_t *out)
{
    uint64_t a = 0, b = 0;
    if ((formula->a && !evaluate(unwinder, registers, formula->a, &a)) ||
        (formula->b && !evaluate(unwinder, registers, formula->b, &b)))
        return false;
    if (formula->kind == FORMULA_LOAD)
        return formula->number == sizeof *out && read_word(unwinder, a, out);
    if (formula->kind == FORMULA_COMPUTE)
        *out = operation_apply(formula->operation, a, b);
    else if (formula->kind == FORMULA_CONSTANT)
        *out = formula->number;
    else if (formula->kind != FORMULA_REGISTER || formula->number >= ABI_UNWOUND_REGISTERS)
        return false;
    else if (formula->number == REGISTER_FRAME_ADDRESS)
        *out = registers->frame_address;
    else
        *out = registers->values[formula->number];
    return formula->kind != FORMULA_REGISTER || formula->number < 0 ||
           registers->is_known[formula->number];
}

static bool step(struct unwinder *unwinder, const struct frame_rules *rules,
                 struct registers *registers)
{
    if (!evaluate(unwinder, registers, rules->frame_address, &registers->frame_address))
        return false;
    struct registers caller = *registers;
    for (unsigned reg = 0; reg < ABI_UNWOUND_REGISTERS; reg++) {
        const struct register_rule *rule = &rules->registers[reg];
        if (rule->kind == RULE_FORMULA)
            caller.is_known[reg] =
                evaluate(unwinder, registers, rule->formula, &caller.values[reg]);
        else
            caller.is_known[reg] &= abi_register_is_preserved(reg);
    }
    if (!caller.is_known[ABI_STACK_POINTER])
        caller.values[ABI_STACK_POINTER] = registers->frame_address;
    caller.is_known[ABI_STACK_POINTER] = true;
    *registers = caller;
    return caller.is_known[ABI_PROGRAM_COUNTER] && caller.values[ABI_PROGRAM_COUNTER];
}

static void walk_with_libdw(struct unwinder *unwinder)
{
    struct registers registers = {0};
    for (unsigned reg = 0; reg < ABI_UNWOUND_REGISTERS; reg++) {
        abi_read_register(&unwinder->regs, NULL, reg, &registers.values[reg], sizeof(uint64_t));
        registers.is_known[reg] = true;
    }
    const struct frame_rules *rules = rules_at(unwinder, registers.values[ABI_PROGRAM_COUNTER]);
    while (rules && unwinder->callers.len < BACKTRACE_DEPTH_MAX &&
           step(unwinder, rules, &registers))
        rules =
            rules_at(unwinder, add_caller(unwinder, rules, registers.values[ABI_PROGRAM_COUNTER]));
}

static void add_frames(struct unwinder *unwinder, const struct frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&unwinder->frames, frames[i]);
}

const struct frame *unwinder_backtrace(struct unwinder *unwinder, const struct scene *scene,
                                       const struct frame *first, size_t first_count, size_t *count)
{
    unwinder->scene = scene;
    unwinder->pages_used = unwinder->callers.len = unwinder->frames.len = 0;
    unwinder->regs = scene->regs;
    /* Leaving a function from its first instruction needs no tables. */
    remote_addr back = scene->return_address;
    if (!first_count && (back || read_word(unwinder, arch_frame_at_entry(&scene->regs), &back))) {
        arch_pretend_return(&unwinder->regs, back - 1);
        vec_push(&unwinder->callers, back - 1);
    }
    size_t known = unwinder->callers.len;
    if (!walk_with_libunwind(unwinder)) {
        unwinder->callers.len = known;
        walk_with_libdw(unwinder);
    }
    add_frames(unwinder, first, first_count);
    vec_foreach(pc, &unwinder->callers) {
        const struct module *module = layout_find(scene->layout, *pc);
        size_t len = 1;
        const struct frame *frames = module
                                         ? image_frames_at(module->image, *pc - module->bias, &len)
                                         : &(struct frame){.address = *pc};
        add_frames(unwinder, frames, len);
    }
    *count = unwinder->frames.len;
    return unwinder->frames.items;
}

#include "debuginfo/libc.h"
#include "debuginfo/lookup.h"

#include <fnmatch.h>

enum {
    PARAMETERS_MAX = 256,
    LLVM_THAT_MARKS = 15,  /* a function that it has dropped something from */
    RUSTC_THAT_MARKS = 73, /* the first that cannot be built with an older LLVM */
};

/** A parameter as it was declared, and as one body of code has it, if that does. */
struct slot {
    Dwarf_Die declared, concrete;
};

/** What a prototype is read from. */
struct source {
    struct debug *debug;
    Dwarf_Die die;
    bool describes_code;
    VEC(struct slot) slots;
    bool is_variadic;
};

static void source_free(struct source *source)
{
    vec_free(&source->slots);
}

bool function_is_go(const struct function *function)
{
    /* The functions that cgo compiles from C have no package. */
    return function->kind != FUNCTION_IMPORT && image_is_go(function->image) &&
           (!function->symbol || strchr(function->symbol, '.'));
}

static bool is_result_of_go(Dwarf_Die *parameter)
{
    return die_flag(parameter, DW_AT_variable_parameter);
}

static void collect(struct source *source, Dwarf_Die *owner, bool in_pack)
{
    die_foreach(child, owner) {
        int tag = dwarf_tag(&child);
        source->is_variadic |= tag == DW_TAG_unspecified_parameters;
        if (tag == DW_TAG_GNU_formal_parameter_pack && !in_pack)
            collect(source, &child, true);
        else if (tag == DW_TAG_formal_parameter && !is_result_of_go(&child))
            vec_push(&source->slots, (struct slot){child, child});
    }
}

/** gcc declares one constructor for all of its forms, and each has only some of these. */
static bool is_optional(Dwarf_Die *declared)
{
    const char *name = dwarf_diename(declared) ?: "";
    return strcmp(name, "__in_chrg") == 0 || strcmp(name, "__vtt_parm") == 0;
}

/* A clone or an inlined copy lists its parameters in an order of its own, and maybe not all. */
static void find_slots(struct source *source, bool is_reordered)
{
    collect(source, &source->die, false);
    Dwarf_Die origin = die_origin(&source->die);
    if (origin.addr == source->die.addr || source->slots.len > PARAMETERS_MAX)
        return;
    SCOPED(source) struct source declared = {0};
    collect(&declared, &origin, false);
    source->is_variadic |= declared.is_variadic;
    size_t matched = 0;
    for (size_t i = declared.slots.len; i-- > 0;) {
        struct slot *slot = &declared.slots.items[i];
        slot->concrete.addr = NULL;
        vec_foreach(own, &source->slots)
            if (die_origin(&own->concrete).addr == slot->declared.addr && !slot->concrete.addr)
                slot->concrete = own->concrete;
        matched += slot->concrete.addr != NULL;
        if (is_optional(&slot->declared) &&
            (!slot->concrete.addr || !dwarf_hasattr(&slot->concrete, DW_AT_location)))
            vec_remove(&declared.slots, i);
    }
    if (is_reordered || matched == source->slots.len) {
        __auto_type own = source->slots;
        source->slots = declared.slots;
        declared.slots = own;
    }
}

static bool unit_has_types(Dwarf_Die *unit)
{
    die_foreach(child, unit) {
        int tag = dwarf_tag(&child);
        if (dwarf_hasattr(&child, DW_AT_type) || dwarf_hasattr(&child, DW_AT_byte_size) ||
            tag == DW_TAG_imported_unit)
            return true;
    }
    return false;
}

/** With -g1, and in assembly, every function looks as if it took and returned nothing. */
static bool states_prototype(struct source *source)
{
    Dwarf_Die origin = die_origin(&source->die);
    struct unit *unit = debug_unit(source->debug, &origin);
    if (unit->is_assembly || source->slots.len > PARAMETERS_MAX)
        return false;
    if (die_flag(&origin, DW_AT_prototyped) || source->slots.len)
        return true;
    if (!source->describes_code)
        return !unit->is_plain_c && !source->is_variadic &&
               dwarf_hasattr_integrate(&origin, DW_AT_type);
    return dwarf_hasattr_integrate(&origin, DW_AT_type) || unit_has_types(&unit->die);
}

static bool read_source(struct source *source, bool is_reordered)
{
    source->slots.len = 0;
    source->is_variadic = false;
    find_slots(source, is_reordered);
    return states_prototype(source);
}

static bool source_of_code(const struct function *function, struct source *source)
{
    Dwarf_Die own;
    source->describes_code = true;
    if (function->kind == FUNCTION_IFUNC || !function_entry(function, &source->debug, &source->die))
        return false;
    if (function_has_borrowed_entry(function, source->debug, &source->die, &own)) {
        /* Its own entry has no locations, so it is of use only if the convention is certain. */
        if (!own.addr || function->is_clone || !debug_unit(source->debug, &source->die)->is_gcc)
            return false;
        source->die = own;
        source->describes_code = false;
    }
    return read_source(source, function->is_clone || function->kind == FUNCTION_INLINED);
}

/** A resolver's own entry is not that of the function, but it may say what it returns. */
static bool source_of_resolver(const struct function *function, struct source *source)
{
    Dwarf_Die *die = &source->die;
    return function->kind == FUNCTION_IFUNC && function_entry(function, &source->debug, die) &&
           die_reference(die, DW_AT_type, die) && type_peel(die) &&
           dwarf_tag(die) == DW_TAG_pointer_type && die_reference(die, DW_AT_type, die) &&
           type_peel(die) && dwarf_tag(die) == DW_TAG_subroutine_type &&
           read_source(source, false) && source->slots.len;
}

static bool source_of_import(const struct function *import, struct images others,
                             struct source *source)
{
    for (size_t i = 0; i < others.len; i++) {
        struct image *image = others.items[i];
        const Elf64_Sym *symbol = symbol_find(&image->dynamic_symbols, import->symbol, STT_FUNC);
        if (!symbol)
            continue;
        struct function definition = {image, .address = symbol->st_value,
                                      .names[NAME_RAW] = import->symbol};
        return source_of_code(&definition, source);
    }
    return false;
}

/** For code that DWARF does not describe, something that says how it is called. */
static bool source_elsewhere(const struct function *function, struct images others,
                             struct source *source)
{
    if (function->kind != FUNCTION_IMPORT && function->kind != FUNCTION_IFUNC)
        return false;
    bool is_found = function->kind == FUNCTION_IMPORT && source_of_import(function, others, source);
    source->describes_code = false;
    if (is_found)
        return true;
    source->debug = image_debug(function->image);
    if (!source->debug)
        return false;
    source->die = lookup_anywhere(source->debug, CATEGORY_DECLARED_FUNCTION, function->symbol).die;
    return (source->die.addr && read_source(source, false)) || source_of_resolver(function, source);
}

static bool says_it_is_optimised(struct debug *debug, Dwarf_Die *outer)
{
    struct unit *unit = debug_unit(debug, outer);
    if (unit->llvm_version)
        return unit->language != LANGUAGE_C || unit->version < 4 ||
               dwarf_hasattr(outer, DW_AT_call_all_calls) ||
               dwarf_hasattr(outer, DW_AT_GNU_all_call_sites);
    return unit->is_optimised;
}

bool function_is_optimised_copy(const struct function *function)
{
    if (function->kind != FUNCTION_INLINED)
        return false;
    struct inlined_copy copy = *(const struct inlined_copy *)function;
    return says_it_is_optimised(function->image->debug, &copy.outer) ||
           dwarf_hasattr(&copy.die, DW_AT_GNU_entry_view);
}

static bool is_optimised(struct debug *debug, Dwarf_Die *outer, const struct prototype *prototype)
{
    for (size_t i = 0; i < prototype->count && !debug_unit(debug, outer)->llvm_version; i++)
        if (prototype->parameters[i].tracking == TRACKING_LISTED)
            return true;
    return says_it_is_optimised(debug, outer);
}

/** Rust does not list what a closure captured, and spreads the tuple that it is called with. */
static bool has_own_convention(struct source *source, const struct unit *unit)
{
    static const char *const patterns[] = {"{*", "call<*", "call_mut<*", "call_once<*"};
    for (size_t i = 0; i < COUNT(patterns) && unit->language == LANGUAGE_RUST; i++)
        if (fnmatch(patterns[i], dwarf_diename(&source->die) ?: "", 0) == 0)
            return true;
    return die_number(&source->die, DW_AT_calling_convention, DW_CC_normal) > DW_CC_nocall;
}

static bool has_dropped_nothing(struct source *source, const struct unit *unit)
{
    bool would_mark = unit->language == LANGUAGE_RUST ? unit->rust_version >= RUSTC_THAT_MARKS
                                                      : unit->llvm_version >= LLVM_THAT_MARKS;
    return would_mark &&
           die_number(&source->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_nocall;
}

static bool read_prototype(const struct function *function, struct source *source,
                           struct arena *arena, struct prototype *out)
{
    struct debug *debug = source->debug;
    Dwarf_Die origin = die_origin(&source->die);
    struct unit *unit = debug_unit(debug, &source->die), *home = debug_unit(debug, &origin);
    *out = (struct prototype){
        .parameters = ARENA_NEW(arena, struct parameter, source->slots.len),
        .result = die_type(debug, &source->die),
        .is_variadic = source->is_variadic,
        .language = unit->language == LANGUAGE_OTHER && !source->describes_code ? LANGUAGE_C
                                                                                : unit->language,
        .has_locations = source->describes_code,
        .has_own_convention = has_own_convention(source, unit),
        .has_dropped_nothing = has_dropped_nothing(source, unit),
        .llvm_version = unit->llvm_version,
    };
    bool is_old_style = home->is_plain_c && !die_flag(&origin, DW_AT_prototyped);
    vec_foreach(slot, &source->slots) {
        struct parameter *parameter = &out->parameters[out->count++];
        *parameter =
            (struct parameter){dwarf_diename(&slot->declared), die_type(debug, &slot->declared),
                               .location = location_missing(VALUE_OPTIMISED_OUT)};
        /* With no prototype a float is passed as a double, which DWARF does not track. */
        if (is_old_style && parameter->type->kind == CTYPE_FLOAT &&
            parameter->type->size == sizeof(float) && function->kind != FUNCTION_INLINED)
            parameter->type = type_built_in("double");
        else if (source->describes_code && slot->concrete.addr && out->language != LANGUAGE_GO)
            parameter_locate(debug, function, &source->die, &slot->concrete, arena, parameter);
    }
    Dwarf_Die outer = function_frame_entry(function, &source->die);
    out->is_optimised = is_optimised(debug, &outer, out);

    return !unit->is_broken && !home->is_broken;
}

/** To DWARF, libc's flags are plain integers and its buffers are strings. */
static void add_libc_knowledge(struct prototype *prototype, const struct prototype *built_in)
{
    for (size_t i = 0;
         i < prototype->count && prototype->count >= built_in->count && i < built_in->count; i++) {
        struct parameter *own = &prototype->parameters[i];
        const struct parameter *known = &built_in->parameters[i];
        if (own->type->kind == known->type->kind && own->type->size == known->type->size)
            own->shown_as = own->type->pointee == POINTEE_TEXT ? known->type : known->shown_as;
    }
    if (prototype->result->size == built_in->result->size)
        prototype->result_shown_as = built_in->result_shown_as;
}

bool function_prototype(const struct function *function, struct images others, struct arena *arena,
                        struct prototype *out)
{
    SCOPED(source) struct source source = {0};
    struct prototype built_in;
    bool is_built_in = libc_prototype(function, arena, &built_in);
    if (source_of_code(function, &source) && read_prototype(function, &source, arena, out)) {
        if (is_built_in)
            add_libc_knowledge(out, &built_in);
        return true;
    }
    if (is_built_in)
        *out = built_in;
    return is_built_in || (source_elsewhere(function, others, &source) &&
                           read_prototype(function, &source, arena, out));
}

static void put_parameter(struct debug *debug, Dwarf_Die *declared, enum language language,
                          struct buffer *out)
{
    const char *name = dwarf_diename(declared) ?: "";
    bool type_comes_first = language != LANGUAGE_RUST && language != LANGUAGE_GO;
    if (!type_comes_first)
        buffer_printf(out, "%s%s ", name[0] ? name : "_", language == LANGUAGE_RUST ? ":" : "");
    spell_declaration(debug, declared, type_comes_first ? name : "", out);
}

char *function_declaration(const struct function *function, enum name_style style)
{
    SCOPED(source) struct source source = {0};
    if (!source_of_code(function, &source)) {
        char *built_in = libc_declaration(function);
        if (built_in || !source_elsewhere(function, (struct images){0}, &source))
            return built_in;
    }
    struct unit *unit = debug_unit(source.debug, &source.die);
    SCOPED(buffer) struct buffer inner = {0};
    buffer_printf(&inner, "%s(", function_name(function, style == NAME_FULL ? NAME_SIMPLE : style));
    const char *separator = "";
    vec_foreach(slot, &source.slots) {
        buffer_add_text(&inner, separator);
        put_parameter(source.debug, &slot->declared, unit->language, &inner);
        separator = ", ";
    }
    if (source.is_variadic)
        buffer_printf(&inner, "%s...", separator);
    buffer_add_text(&inner,
                    unit->is_plain_c && !source.slots.len && !source.is_variadic ? "void)" : ")");

    struct buffer text = {0};
    if (unit->language != LANGUAGE_RUST && unit->language != LANGUAGE_GO) {
        spell_declaration(source.debug, &source.die, buffer_text(&inner), &text);
    } else {
        buffer_printf(&text, "%s %s", unit->language == LANGUAGE_RUST ? "fn" : "func",
                      buffer_text(&inner));
        if (dwarf_hasattr_integrate(&source.die, DW_AT_type)) {
            buffer_add_text(&text, " -> ");
            spell_declaration(source.debug, &source.die, "", &text);
        }
    }
    buffer_add_byte(&text, 0);
    return (char *)text.items;
}

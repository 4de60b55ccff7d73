/* Which of a parameter's DWARF locations holds where a function, or a copy of one, begins. */
#include "debuginfo/debug.h"
#include "debuginfo/stack.h"

enum {
    CONSTANT_SIZE_MAX = 16,
};

struct locator {
    struct debug *debug;
    struct unit *unit;
    const struct function *function;
    Dwarf_Die *outer; /* the function that has the frame */
    Dwarf_Attribute attribute;
    struct arena *arena;
    uint64_t size;
};

struct expression {
    Dwarf_Op *ops;
    size_t count;
    file_addr start;
};

struct location constant_location(Dwarf_Attribute *attribute, uint64_t size, struct arena *arena)
{
    struct piece piece = {PIECE_BYTES, .size = size};
    Dwarf_Block block;
    Dwarf_Word number;
    if (dwarf_formblock(attribute, &block) == 0) {
        piece.bytes = block.data;
        piece.size = block.length < size ? block.length : size;
    } else if (size <= CONSTANT_SIZE_MAX && dwarf_formudata(attribute, &number) == 0) {
        bool is_signed =
            attribute->form == DW_FORM_sdata || attribute->form == DW_FORM_implicit_const;
        __int128 wide = is_signed ? (__int128)(int64_t)number : (__int128)number;
        piece.bytes = arena_copy(arena, &wide, sizeof wide);
    } else {
        return location_missing(VALUE_UNKNOWN_PLACE);
    }
    return (struct location){arena_copy(arena, &piece, sizeof piece), 1, VALUE_OPTIMISED_OUT};
}

static file_addr prologue_end(const struct locator *locator)
{
    const struct function *function = locator->function;
    Dwarf_Lines *lines;
    size_t count = 0;
    if (dwarf_getsrclines(&locator->unit->die, &lines, &count))
        return function->address;
    Dwarf_Addr address;
    size_t low = bisect(at, count,
                        dwarf_lineaddr(dwarf_onesrcline(lines, at), &address) == 0 &&
                            address < function->address);
    for (; low < count; low++) {
        bool ends;
        Dwarf_Line *line = dwarf_onesrcline(lines, low);
        if (dwarf_lineaddr(line, &address) || address - function->address >= function->size)
            break;
        if (dwarf_lineprologueend(line, &ends) == 0 && ends)
            return address;
    }
    return function->address;
}

static bool anchor_at(const struct locator *locator, file_addr pc, struct expression_context *out,
                      file_addr *end)
{
    const struct formula *address =
        image_frame_address(locator->debug->image, pc, locator->arena, end);
    return address && formula_is_relative(address, &out->anchor, &out->anchor_offset);
}

/*
 * LLVM's stack offsets are those of the finished frame, wherever their range starts. If the frame
 * is made only on some paths, there is no telling which frame is meant.
 */
static bool find_finished_anchor(const struct locator *locator, file_addr start,
                                 struct expression_context *out)
{
    const struct function *function = locator->function;
    file_addr body = prologue_end(locator), end = 0;
    struct expression_context first;
    if (!anchor_at(locator, start > body ? start : body, out, NULL) ||
        !anchor_at(locator, function->address, &first, &end))
        return false;
    bool is_unmade = out->anchor == first.anchor && out->anchor_offset == first.anchor_offset;
    return !is_unmade || end - function->address >= function->size;
}

static bool mentions_frame(struct expression expression)
{
    for (size_t i = 0; i < expression.count; i++)
        if (expression.ops[i].atom == DW_OP_fbreg ||
            (expression.ops[i].atom >= DW_OP_breg0 && expression.ops[i].atom <= DW_OP_breg31))
            return true;
    return false;
}

static struct location interpret(struct locator *locator, struct expression expression)
{
    static const struct formula frame_address = {FORMULA_REGISTER,
                                                 .number = REGISTER_FRAME_ADDRESS};
    file_addr pc = locator->function->address;
    struct expression_context context = {locator->arena, &locator->attribute,
                                         .is_at_entry =
                                             locator->function->kind != FUNCTION_INLINED};
    if (mentions_frame(expression)) {
        context.frame_address = context.is_at_entry ? &frame_address
                                                    : image_frame_address(locator->debug->image, pc,
                                                                          locator->arena, NULL);
        if (context.is_at_entry)
            context.has_anchor = locator->unit->llvm_version
                                     ? find_finished_anchor(locator, expression.start, &context)
                                     : anchor_at(locator, pc, &context, NULL);
        Dwarf_Attribute base;
        Dwarf_Op *ops;
        size_t count;
        if (dwarf_attr(locator->outer, DW_AT_frame_base, &base) &&
            dwarf_getlocation_addr(&base, pc, &ops, &count, 1) == 1)
            context.frame_base = expression_formula(&context, ops, count);
    }
    return expression_location(&context, expression.ops, expression.count, locator->size);
}

/*
 * Statements that need no code share an address, and gcc numbers the "views" between them. libdw
 * does not read the numbers: they are a pair for each entry of the list.
 */
static struct cursor find_views(const struct locator *locator, Dwarf_Die *entry)
{
    const struct dwarf_file *file = &locator->debug->main;
    Dwarf_Attribute attribute;
    if (!dwarf_attr(entry, DW_AT_GNU_locviews, &attribute) ||
        attribute.form != DW_FORM_sec_offset || dwarf_cu_getdwarf(entry->cu) != file->dwarf)
        return (struct cursor){.failed = true};
    const char *name = locator->unit->version >= 5 ? ".debug_loclists" : ".debug_loc";
    struct cursor views = cursor_over(elf_section_bytes(file->view, elf_section(file->view, name)));
    Dwarf_Word offset;
    if (dwarf_formudata(&attribute, &offset))
        return (struct cursor){.failed = true};
    cursor_bytes(&views, offset);
    return views;
}

static bool choose_from_list(struct locator *locator, Dwarf_Die *entry, uint64_t view,
                             struct expression *out)
{
    file_addr pc = locator->function->address;
    bool is_at_entry = locator->function->kind != FUNCTION_INLINED;
    struct cursor views = find_views(locator, entry);
    Dwarf_Addr base, end;
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(&locator->attribute, at, &base, &out->start,
                                                    &end, &out->ops, &out->count)) > 0;) {
        uint64_t first = cursor_varint(&views), last = cursor_varint(&views);
        bool has_begun = out->start < pc || (out->start == pc && (views.failed || first <= view));
        bool lasts = pc < end || (pc == end && !views.failed && view < last);
        /* An empty range there is the argument, before a first statement changed it. */
        if (has_begun && (lasts || (is_at_entry && out->start == pc && end == pc)))
            return true;
    }
    return false;
}

/** LLVM begins to describe an argument on the stack only after the prologue. */
static struct location incoming_slots(struct locator *locator)
{
    struct expression first;
    Dwarf_Addr base, end;
    if (dwarf_getlocations(&locator->attribute, 0, &base, &first.start, &end, &first.ops,
                           &first.count) <= 0)
        return location_missing(VALUE_UNKNOWN_PLACE);
    struct location all = interpret(locator, first);
    struct piece *slots = ARENA_NEW(locator->arena, struct piece, all.count);
    struct location kept = {slots, 0, VALUE_OPTIMISED_OUT};
    for (size_t i = 0; i < all.count; i++)
        if (all.pieces[i].kind == PIECE_FRAME && all.pieces[i].offset >= 0)
            slots[kept.count++] = all.pieces[i];
    return kept;
}

/** The one place among the arguments on the stack that fits all that the list has there. */
static struct location later_slot(struct locator *locator)
{
    struct piece whole = {PIECE_FRAME, .size = locator->size, .offset = -1};
    struct expression each;
    Dwarf_Addr base, end;
    for (ptrdiff_t at = 0; (at = dwarf_getlocations(&locator->attribute, at, &base, &each.start,
                                                    &end, &each.ops, &each.count)) > 0;) {
        struct location parts = interpret(locator, each);
        for (size_t i = 0; i < parts.count; i++) {
            const struct piece *part = &parts.pieces[i];
            if (part->kind != PIECE_FRAME || part->offset < 0)
                continue;
            int64_t start = part->offset - (int64_t)part->at;
            if (start < 0 || (whole.offset >= 0 && start != whole.offset))
                return location_missing(VALUE_UNKNOWN_PLACE);
            whole.offset = start;
        }
    }
    return (struct location){arena_copy(locator->arena, &whole, sizeof whole), whole.offset >= 0,
                             VALUE_UNKNOWN_PLACE};
}

static bool is_read_only(Dwarf_Die *entry)
{
    Dwarf_Die type = *entry;
    for (int steps = 0; steps < NESTING_MAX && die_reference(&type, DW_AT_type, &type); steps++) {
        int tag = dwarf_tag(&type);
        if (tag == DW_TAG_const_type || tag == DW_TAG_reference_type ||
            tag == DW_TAG_rvalue_reference_type)
            return true;
        if (tag != DW_TAG_typedef && tag != DW_TAG_restrict_type)
            break;
    }
    return die_flag(entry, DW_AT_artificial); /* as `this` is */
}

/*
 * Only with views is the argument still listed when a statement with no code has replaced it. After
 * link-time optimisation, a clone's constants are not, even so.
 */
static bool has_views(const struct locator *locator, Dwarf_Die *owner)
{
    if (locator->function->kind != FUNCTION_INLINED)
        return locator->unit->has_views && !locator->unit->is_from_link;
    return dwarf_hasattr(owner, DW_AT_GNU_entry_view) &&
           dwarf_cu_getdwarf(owner->cu) == locator->debug->main.dwarf;
}

void parameter_locate(struct debug *debug, const struct function *function, Dwarf_Die *owner,
                      Dwarf_Die *entry, struct arena *arena, struct parameter *parameter)
{
    bool is_inlined = function->kind == FUNCTION_INLINED;
    Dwarf_Die outer = function_frame_entry(function, owner);
    struct locator locator = {debug,          debug_unit(debug, owner),
                              function,       &outer,
                              .arena = arena, .size = parameter->type->size ?: UINT32_MAX};
    struct expression expression = {.start = function->address};
    parameter->may_be_assigned = !has_views(&locator, owner) && !is_read_only(entry);
    if (dwarf_attr(entry, DW_AT_const_value, &locator.attribute)) {
        parameter->tracking = TRACKING_CONSTANT;
        /* LLVM gives the value of one member as that of the whole. */
        enum ctype_kind kind = parameter->type->kind;
        bool has_parts = kind == CTYPE_STRUCT || kind == CTYPE_ARRAY || kind == CTYPE_COMPLEX;
        parameter->location = has_parts && locator.unit->llvm_version
                                  ? location_missing(VALUE_UNKNOWN_PLACE)
                                  : constant_location(&locator.attribute, locator.size, arena);
    } else if (!dwarf_attr(entry, DW_AT_location, &locator.attribute)) {
        return;
    } else if (dwarf_getlocation(&locator.attribute, &expression.ops, &expression.count) == 0) {
        parameter->tracking = expression.count ? TRACKING_FIXED : TRACKING_NONE;
        parameter->location = interpret(&locator, expression);
    } else {
        parameter->tracking = TRACKING_LISTED;
        if (choose_from_list(&locator, entry,
                             is_inlined ? die_number(owner, DW_AT_GNU_entry_view, 0) : 0,
                             &expression))
            parameter->location = interpret(&locator, expression);
        else if (!is_inlined && locator.unit->llvm_version)
            parameter->location = incoming_slots(&locator);
        if (!is_inlined && locator.unit->is_gcc && parameter->type->may_be_packed &&
            parameter->type->alignment > WORD)
            parameter->later_slot = later_slot(&locator);
    }
}

/* The members of structs, unions and classes: where they lie, and how that aligns the whole. */
#include "base/text.h"
#include "debuginfo/types.h"

/** A virtual base's place is an expression: this + *(*this - N). */
static bool read_offset(Dwarf_Die *die, struct member *member)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &ops, &count))
        return false;
    if (count == 1 && ops[0].atom == DW_OP_plus_uconst) {
        member->bit_offset = ops[0].number * 8;
        return ops[0].number < TYPE_SIZE_MAX;
    }
    if (count != 6 || ops[0].atom != DW_OP_dup || ops[3].atom != DW_OP_minus)
        return false;
    bool is_literal = ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31;
    member->offset_slot =
        -(int32_t)((is_literal ? ops[2].atom - (uint64_t)DW_OP_lit0 : ops[2].number) & INT32_MAX);
    return true;
}

bool member_read(const struct draft *draft, Dwarf_Die *die, struct member *member)
{
    *member = (struct member){dwarf_diename(die), part_type(draft, die),
                              .bit_size = die_number(die, DW_AT_bit_size, 0),
                              .is_base = dwarf_tag(die) == DW_TAG_inheritance};
    Dwarf_Die base;
    if (member->is_base && die_reference(die, DW_AT_type, &base) && type_peel(&base) &&
        dwarf_diename(&base))
        member->name = arena_strndup(&draft->debug->image->arena, dwarf_diename(&base),
                                     strcspn(dwarf_diename(&base), "<"));
    member->is_artificial = member->name && text_starts_with(member->name, "_vptr");
    if (!read_offset(die, member))
        return false;
    member->bit_offset += die_number(die, DW_AT_data_bit_offset, 0);
    if (dwarf_hasattr(die, DW_AT_bit_offset)) /* from the top of a unit of storage */
        member->bit_offset += 8 * die_number(die, DW_AT_byte_size, member->type->size) -
                              die_number(die, DW_AT_bit_offset, 0) - member->bit_size;
    enum ctype_kind kind = member->type->kind;
    if (member->bit_size && kind != CTYPE_INTEGER && kind != CTYPE_ENUM && kind != CTYPE_BOOL)
        return false;
    return member->bit_size <= 128 && member->bit_offset / 8 <= draft->type->size;
}

/** An atomic that one instruction can handle is aligned to its size. */
static uint64_t alignment_as_member(const struct ctype *type)
{
    bool is_one_access = type->size && type->size <= 2 * WORD && !(type->size & (type->size - 1));
    return type->is_atomic && is_one_access ? type->size : type->alignment ?: 1;
}

/* DWARF states an alignment only if the source did, and never says that a struct is packed. */
static void infer_alignment(struct ctype *type)
{
    uint64_t end = 0, unpacked = 1;
    bool has_padding = false;
    type->alignment = 1;
    for (size_t i = 0; i < type->count; i++) {
        const struct member *member = &type->members[i];
        uint64_t start = member->bit_offset / 8, own = alignment_as_member(member->type);
        while (own > 1 && ((!member->bit_size && start % own) || type->size % own))
            own /= 2;
        type->alignment = own > type->alignment ? own : type->alignment;
        bool is_padded_for = start > end && start - end >= own / 2;
        if ((is_padded_for || !member->type->may_be_packed) && own > unpacked)
            unpacked = own;
        uint64_t stop = member->bit_size ? (member->bit_offset + member->bit_size + 7) / 8
                                         : start + member->type->size;
        has_padding |= start > end;
        end = stop > end ? stop : end;
    }
    type->may_be_packed = (!has_padding && end >= type->size) || unpacked < type->alignment;
}

void struct_convert(const struct draft *draft, int tag)
{
    struct ctype *type = draft->type;
    VEC(struct member) members = {0};
    bool is_understood = true;
    Dwarf_Die variant_part = {0};
    uint64_t alignment = die_number(draft->entry, DW_AT_alignment, 0);
    die_foreach(child, draft->entry) {
        int kind = dwarf_tag(&child);
        if (kind == DW_TAG_variant_part)
            variant_part = child;
        is_understood &= kind != DW_TAG_invalid;
        if ((kind != DW_TAG_member && kind != DW_TAG_inheritance) ||
            die_flag(&child, DW_AT_declaration))
            continue;
        struct member member;
        is_understood &= member_read(draft, &child, &member);
        vec_push(&members, member);
        uint64_t own = die_number(&child, DW_AT_alignment, 0);
        alignment = own > alignment ? own : alignment;
    }
    type->rust_version = debug_unit(draft->debug, draft->entry)->rust_version;
    if (variant_part.addr) {
        if (is_understood && !members.len)
            variants_convert(draft, &variant_part);
    } else if (is_understood) {
        type->members = arena_copy(&draft->debug->image->arena, members.items,
                                   members.len * sizeof *members.items);
        type->count = members.len;
        type->is_union = tag == DW_TAG_union_type;
        type->is_immovable = class_is_immovable(draft->entry, type);
        type->may_be_immovable = class_may_be_immovable(draft->entry, type);
        type->kind = CTYPE_STRUCT;
        vec_foreach(member, &members)
            type->is_uninhabited |= member->type->is_uninhabited && !type->is_union;
    }
    infer_alignment(type);
    if (alignment >= type->alignment && alignment < TYPE_SIZE_MAX) {
        type->alignment = alignment;
        type->may_be_packed = false;
    }
    vec_free(&members);
}

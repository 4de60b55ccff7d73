/* Rust's enums that hold data, which DWARF describes as structs with a variant part. */
#include "debuginfo/types.h"

struct findings {
    VEC(struct member) members;
    VEC(uint64_t) values;
    struct member fallback;
    struct variants variants;
};

static void findings_free(struct findings *findings)
{
    vec_free(&findings->members);
    vec_free(&findings->values);
}

static bool read_tag(const struct draft *draft, Dwarf_Die *part, struct member *tag)
{
    Dwarf_Die entry;
    if (!die_reference(part, DW_AT_discr, &entry))
        return !dwarf_hasattr(part, DW_AT_discr);
    return member_read(draft, &entry, tag) && tag->type->kind == CTYPE_INTEGER && !tag->bit_size &&
           tag->bit_offset / 8 + tag->type->size <= draft->type->size;
}

/** A tag of 128 bits is understood only if its values need fewer than 64. */
static bool read_value(Dwarf_Attribute *attribute, const struct ctype *tag, uint64_t *out)
{
    __int128 value;
    if (!attribute_constant(attribute, tag->is_signed, &value))
        return false;
    *out = (uint64_t)value & (tag->size < WORD ? (UINT64_C(1) << 8 * tag->size) - 1 : UINT64_MAX);
    return tag->size <= WORD || (value >= 0 && value < UINT64_MAX);
}

static bool holds_data(const struct ctype *variant)
{
    for (size_t i = 0; i < variant->count; i++)
        if (variant->members[i].type->size)
            return true;
    return false;
}

static bool read_variant(const struct draft *draft, Dwarf_Die *entry, struct findings *findings)
{
    struct variants *variants = &findings->variants;
    struct member member;
    Dwarf_Die content;
    if (dwarf_hasattr(entry, DW_AT_discr_list) || dwarf_child(entry, &content) ||
        !member_read(draft, &content, &member) || !member.name || member.bit_offset ||
        member.type->kind != CTYPE_STRUCT)
        return false;
    /* rustc lists these too, with no value or with one that belongs to another. */
    if (member.type->is_uninhabited) {
        variants->has_dead_data |= holds_data(member.type);
        return true;
    }
    Dwarf_Attribute attribute;
    if (!dwarf_attr(entry, DW_AT_discr_value, &attribute)) {
        bool is_first = !variants->has_default;
        findings->fallback = member;
        variants->has_default = true;
        return is_first;
    }
    uint64_t value;
    if (!variants->tag.type || !read_value(&attribute, variants->tag.type, &value))
        return false;
    vec_push(&findings->members, member);
    vec_push(&findings->values, value);
    return true;
}

void variants_convert(const struct draft *draft, Dwarf_Die *part)
{
    SCOPED(findings) struct findings findings = {0};
    if (!read_tag(draft, part, &findings.variants.tag))
        return;
    die_foreach(child, part)
        if (dwarf_tag(&child) == DW_TAG_variant && !read_variant(draft, &child, &findings))
            return;
    if (findings.variants.has_default) {
        vec_push(&findings.members, findings.fallback);
        vec_push(&findings.values, 0);
    }
    struct arena *arena = &draft->debug->image->arena;
    struct ctype *type = draft->type;
    type->kind = CTYPE_STRUCT;
    type->count = findings.members.len;
    type->is_uninhabited = !type->count;
    type->members = arena_copy(arena, findings.members.items, type->count * sizeof(struct member));
    findings.variants.values =
        arena_copy(arena, findings.values.items, type->count * sizeof(uint64_t));
    type->variants = arena_copy(arena, &findings.variants, sizeof findings.variants);
}

/* Types as the source spells them. In C's syntax a type wraps around the name that it declares. */
#include "debuginfo/debug.h"

enum {
    STEPS_MAX = 256 /* entries in one spelling */
};

struct speller {
    struct debug *debug;
    int steps;
};

static void spell(struct speller *speller, Dwarf_Die *entry, const char *inner, struct buffer *out);

static void put_around(const char *type, const char *inner, struct buffer *out)
{
    buffer_printf(out, "%s%s%s", type, inner[0] && inner[0] != '[' ? " " : "", inner);
}

static void spell_referred(struct speller *speller, Dwarf_Die *die, const char *inner,
                           struct buffer *out)
{
    Dwarf_Die entry;
    if (die_reference(die, DW_AT_type, &entry))
        spell(speller, &entry, inner, out);
    else
        put_around("void", inner, out);
}

static int referred_tag(Dwarf_Die *die)
{
    Dwarf_Die entry;
    return die_reference(die, DW_AT_type, &entry) ? dwarf_tag(&entry) : DW_TAG_invalid;
}

static void spell_named(struct speller *speller, Dwarf_Die *entry, const char *inner,
                        struct buffer *out)
{
    int tag = dwarf_tag(entry);
    const char *keyword = tag == DW_TAG_union_type         ? "union "
                          : tag == DW_TAG_enumeration_type ? "enum "
                          : tag == DW_TAG_structure_type   ? "struct "
                                                           : "";
    SCOPED(buffer) struct buffer name = {0};
    if (debug_unit(speller->debug, entry)->is_plain_c || !dwarf_diename(entry))
        buffer_add_text(&name, keyword);
    if (!die_put_name(speller->debug, entry, &name))
        buffer_add_text(&name, "{...}");
    put_around(buffer_text(&name), inner, out);
}

static void put_parameters(struct speller *speller, Dwarf_Die *entry, struct buffer *out)
{
    const char *separator = "";
    buffer_add_byte(out, '(');
    die_foreach(child, entry) {
        buffer_add_text(out, separator);
        separator = ", ";
        if (dwarf_tag(&child) == DW_TAG_formal_parameter)
            spell_referred(speller, &child, "", out);
        else
            buffer_add_text(out, "...");
    }
    buffer_add_text(out, !separator[0] && die_flag(entry, DW_AT_prototyped) ? "void)" : ")");
}

static void put_dimensions(Dwarf_Die *entry, struct buffer *out)
{
    die_foreach(child, entry) {
        uint64_t count =
            die_number(&child, DW_AT_count, die_number(&child, DW_AT_upper_bound, -1) + 1);
        if (count)
            buffer_printf(out, "[%llu]", (unsigned long long)count);
        else
            buffer_add_text(out, "[]");
    }
}

static void put_pointer(Dwarf_Die *entry, const char *inner, struct buffer *out)
{
    int tag = dwarf_tag(entry), target = referred_tag(entry);
    Dwarf_Die class;
    bool binds_loosely = target == DW_TAG_array_type || target == DW_TAG_subroutine_type;
    buffer_add_text(out, binds_loosely ? "(" : "");
    if (die_reference(entry, DW_AT_containing_type, &class))
        buffer_printf(out, "%s::", dwarf_diename(&class) ?: "");
    buffer_printf(out, "%s%s%s",
                  tag == DW_TAG_reference_type          ? "&"
                  : tag == DW_TAG_rvalue_reference_type ? "&&"
                                                        : "*",
                  inner, binds_loosely ? ")" : "");
}

static void spell(struct speller *speller, Dwarf_Die *entry, const char *inner, struct buffer *out)
{
    SCOPED(buffer) struct buffer wrapped = {0};
    Dwarf_Die whole;
    int tag = dwarf_tag(entry);
    if (++speller->steps > STEPS_MAX) {
        put_around("...", inner, out);
        return;
    }
    if (die_reference(entry, DW_AT_signature, &whole)) {
        spell(speller, &whole, inner, out);
        return;
    }
    switch (dwarf_diename(entry) ? DW_TAG_base_type : tag) {
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_atomic_type: {
        const char *word = tag == DW_TAG_const_type      ? "const"
                           : tag == DW_TAG_volatile_type ? "volatile"
                                                         : "_Atomic";
        if (referred_tag(entry) == DW_TAG_pointer_type) {
            put_around(word, inner, &wrapped);
            break;
        }
        buffer_printf(out, "%s ", word);
    }
        /* fall through */
    case DW_TAG_restrict_type:
        buffer_add_text(&wrapped, inner);
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_ptr_to_member_type:
        put_pointer(entry, inner, &wrapped);
        break;
    case DW_TAG_array_type:
        buffer_add_text(&wrapped, inner);
        put_dimensions(entry, &wrapped);
        break;
    case DW_TAG_subroutine_type:
        buffer_add_text(&wrapped, inner);
        put_parameters(speller, entry, &wrapped);
        break;
    default:
        spell_named(speller, entry, inner, out);
        return;
    }
    spell_referred(speller, entry, buffer_text(&wrapped), out);
}

void spell_declaration(struct debug *debug, Dwarf_Die *die, const char *name, struct buffer *out)
{
    spell_referred(&(struct speller){debug, 0}, die, name, out);
}

void spell_type(struct debug *debug, Dwarf_Die *entry, struct buffer *out)
{
    spell(&(struct speller){debug, 0}, entry, "", out);
}

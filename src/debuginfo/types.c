/* DWARF types into the model's. What a pointer points to is converted only when it is followed. */
#include "debuginfo/types.h"

enum {
    WEIGHT_MAX = 1 << 16,
    DIMENSIONS_MAX = 16,
};

static const struct ctype void_type = {CTYPE_VOID, "void", .alignment = 1};
static const struct ctype damaged_type = {CTYPE_OPAQUE, "a damaged type", .alignment = 1};
static const struct ctype word_type = {CTYPE_INTEGER, "long", WORD, WORD, .is_signed = true};

static const struct ctype *convert(struct debug *debug, Dwarf_Die entry, int depth);

static bool is_qualifier(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

bool type_peel(Dwarf_Die *entry)
{
    for (int steps = 0; steps < NESTING_MAX; steps++) {
        bool is_stub = dwarf_hasattr(entry, DW_AT_signature);
        if (!is_stub && !is_qualifier(dwarf_tag(entry)))
            break;
        if (!is_stub && !dwarf_hasattr(entry, DW_AT_type))
            return false;
        if (!die_reference(entry, is_stub ? DW_AT_signature : DW_AT_type, entry))
            break;
    }
    return true;
}

static struct ctype *new_type(struct debug *debug, struct ctype model)
{
    return arena_copy(&debug->image->arena, &model, sizeof model);
}

/** `type`, with what the typedefs and qualifiers from `entry` on do to the way it is passed. */
static const struct ctype *qualified(struct debug *debug, Dwarf_Die *owner, Dwarf_Die entry,
                                     const struct ctype *type)
{
    bool is_atomic = false;
    uint64_t alignment = 0;
    for (int steps = 0; steps < NESTING_MAX && is_qualifier(dwarf_tag(&entry)); steps++) {
        is_atomic |= dwarf_tag(&entry) == DW_TAG_atomic_type;
        alignment = alignment ?: die_number(&entry, DW_AT_alignment, 0);
        if (!die_reference(&entry, DW_AT_type, &entry))
            break;
    }
    /* Before DWARF 5, clang states a typedef's alignment only on the members that have it. */
    if (!alignment && dwarf_tag(owner) == DW_TAG_member)
        alignment = die_number(owner, DW_AT_alignment, 0);
    if (!is_atomic && (!alignment || alignment == type->alignment))
        return type;
    struct ctype *copy = new_type(debug, *type);
    copy->is_atomic = is_atomic;
    copy->typedef_alignment = alignment;
    return copy;
}

static const struct ctype *referred_type(struct debug *debug, Dwarf_Die *die, int depth)
{
    Dwarf_Die entry;
    if (die_reference(die, DW_AT_type, &entry))
        return qualified(debug, die, entry, convert(debug, entry, depth));
    if (!dwarf_hasattr_integrate(die, DW_AT_type))
        return &void_type;
    debug_warn(debug, die);
    return &damaged_type;
}

const struct ctype *part_type(const struct draft *draft, Dwarf_Die *die)
{
    const struct ctype *part = referred_type(draft->debug, die, draft->depth + 1);
    struct ctype_origin *origin = draft->type->origin;
    origin->weight += 1 + (part->origin ? part->origin->weight : 0);
    if (part->origin && part->origin->depth >= origin->depth)
        origin->depth = part->origin->depth + 1;
    return part;
}

static bool is_number_size(uint64_t size)
{
    return size && size <= 16 && !(size & (size - 1));
}

static void make_float(struct ctype *type, const char *name)
{
    bool is_known = is_number_size(type->size) && type->size > 1 && !strstr(name, "bf16");
    type->kind = is_known ? CTYPE_FLOAT : CTYPE_OPAQUE;
    type->is_extended = type->size == 16 && !strstr(name, "128");
}

static void convert_base(const struct draft *draft)
{
    struct ctype *type = draft->type;
    const char *name = dwarf_diename(draft->entry) ?: "";
    uint64_t encoding = die_number(draft->entry, DW_AT_encoding, 0);
    type->alignment = type->size ?: 1;
    if (die_number(draft->entry, DW_AT_endianity, DW_END_default) == DW_END_big)
        return;
    if (!type->size && (strcmp(name, "()") == 0 || strcmp(name, "!") == 0)) {
        type->kind = CTYPE_STRUCT;
        type->is_uninhabited = name[0] == '!';
    } else if (encoding == DW_ATE_float) {
        make_float(type, name);
    } else if (encoding == DW_ATE_complex_float) {
        type->alignment = type->size / 2;
        struct ctype *half = new_type(
            draft->debug,
            (struct ctype){.name = name, .size = type->alignment, .alignment = type->alignment});
        make_float(half, name);
        type->target = half;
        type->kind = half->kind == CTYPE_FLOAT ? CTYPE_COMPLEX : CTYPE_OPAQUE;
    } else if (is_number_size(type->size) &&
               (encoding == DW_ATE_boolean || encoding == DW_ATE_UTF ||
                (encoding >= DW_ATE_signed && encoding <= DW_ATE_unsigned_char))) {
        type->kind = encoding == DW_ATE_boolean ? CTYPE_BOOL : CTYPE_INTEGER;
        type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
        /* The signed and unsigned ones are nearly always small numbers or raw bytes. */
        type->is_character = encoding == DW_ATE_UTF || strcmp(name, "char") == 0;
        type->has_unknown_width = strstr(name, "_BitInt") || strstr(name, "_ExtInt");
        if (type->has_unknown_width && type->size > WORD)
            type->alignment = WORD;
    }
}

static void convert_pointer(const struct draft *draft, int tag)
{
    struct ctype *type = draft->type;
    type->kind = CTYPE_POINTER;
    type->size = type->alignment = WORD;
    type->is_reference = tag != DW_TAG_pointer_type || type->name[0] == '&'; /* that is Rust's */
    Dwarf_Die target;
    if (!die_reference(draft->entry, DW_AT_type, &target))
        return;
    type->origin->target = target;
    if (!type_peel(&target))
        return;
    if (dwarf_tag(&target) == DW_TAG_subroutine_type) {
        type->pointee = POINTEE_CODE;
    } else if (dwarf_tag(&target) == DW_TAG_base_type) {
        const struct ctype *base = convert(draft->debug, target, draft->depth + 1);
        type->pointee = base->is_character && base->size == 1 ? POINTEE_TEXT : POINTEE_DATA;
    }
}

/* An offset into the class; or for a method, a pointer or vtable offset and an adjustment. */
static void convert_member_pointer(const struct draft *draft)
{
    static const struct ctype address = {
        CTYPE_POINTER, "void *", WORD, WORD, .pointee = POINTEE_CODE, .target = &void_type};
    static const struct member members[] = {{"pointer", .type = &address},
                                            {"adjustment", &word_type, .bit_offset = 64}};
    struct ctype *type = draft->type;
    Dwarf_Die target;
    bool is_method = die_reference(draft->entry, DW_AT_type, &target) && type_peel(&target) &&
                     dwarf_tag(&target) == DW_TAG_subroutine_type;
    type->kind = is_method ? CTYPE_STRUCT : CTYPE_INTEGER;
    type->size = is_method ? 2 * WORD : WORD;
    type->alignment = WORD;
    type->is_signed = !is_method;
    type->members = members;
    type->count = is_method ? COUNT(members) : 0;
}

/** Single bits, and perhaps none and unions of them; but not just a count from 0 or 1. */
static bool looks_like_flags(const struct enumerator *enumerators, size_t count)
{
    uint64_t singles = 0, all = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = enumerators[i].value;
        singles |= value & (value - 1) ? 0 : value;
        all |= value;
        largest = value > largest ? value : largest;
    }
    return all == singles && singles & (singles - 1) && (largest > count || count == 2);
}

static int compare_flags(const void *left, const void *right)
{
    const struct enumerator *a = left, *b = right;
    int order = __builtin_popcountll(b->mask) - __builtin_popcountll(a->mask);
    return order ? order : (a->value > b->value) - (a->value < b->value);
}

/** One that needs more than 64 bits is left out, and so shown as a number. */
static bool read_enumerator(Dwarf_Die *die, const struct ctype *type, struct enumerator *out)
{
    Dwarf_Attribute attribute;
    __int128 wide;
    if (dwarf_tag(die) != DW_TAG_enumerator || !dwarf_diename(die) ||
        !dwarf_attr(die, DW_AT_const_value, &attribute))
        return false;
    /* In the other forms a positive value can have its top bit set, in fewer bytes than its type.
     */
    if (!attribute_constant(&attribute, dwarf_whatform(&attribute) == DW_FORM_sdata, &wide))
        return false;
    unsigned unused = type->size < WORD ? 64 - 8 * type->size : 0;
    uint64_t high = (uint64_t)wide << unused;
    *out = (struct enumerator){.name = dwarf_diename(die),
                               .value = type->is_signed ? (uint64_t)((int64_t)high >> unused)
                                                        : high >> unused};
    return type->size <= WORD || (type->is_signed ? wide == (int64_t)wide : wide == (uint64_t)wide);
}

static void convert_enum(const struct draft *draft)
{
    struct ctype *type = draft->type;
    const struct ctype *base = part_type(draft, draft->entry);
    type->size = type->size ?: base->size;
    if (!is_number_size(type->size))
        return;
    type->kind = CTYPE_ENUM;
    type->alignment = type->size;
    type->is_signed = base->kind == CTYPE_VOID || base->is_signed;
    VEC(struct enumerator) found = {0};
    struct enumerator enumerator;
    die_foreach(child, draft->entry)
        if (read_enumerator(&child, type, &enumerator))
            vec_push(&found, enumerator);
    type->is_flags = looks_like_flags(found.items, found.len);
    if (type->is_flags) {
        /* The name for several bits at once is tried before the names for each. */
        vec_foreach(flag, &found)
            flag->mask = flag->value & (flag->value - 1) ? UINT64_MAX : flag->value;
        vec_sort(&found, compare_flags);
        type->is_signed = false;
    }
    type->count = found.len;
    type->enumerators =
        arena_copy(&draft->debug->image->arena, found.items, found.len * sizeof *found.items);
    vec_free(&found);
}

/** 0 if it is not stated, or is known only when the program runs. */
static uint64_t dimension(Dwarf_Die *range)
{
    Dwarf_Attribute bound;
    bool is_count = dwarf_attr(range, DW_AT_count, &bound);
    if (!is_count && !dwarf_attr(range, DW_AT_upper_bound, &bound))
        return 0;
    uint64_t number;
    if (dwarf_formudata(&bound, &number))
        return 0;
    number += is_count ? 0 : 1 - die_number(range, DW_AT_lower_bound, 0);
    return number < TYPE_SIZE_MAX ? number : 0;
}

static void convert_array(const struct draft *draft)
{
    uint64_t counts[DIMENSIONS_MAX] = {0};
    size_t rank = 0;
    die_foreach(child, draft->entry) {
        if (rank == DIMENSIONS_MAX)
            return;
        if (dwarf_tag(&child) == DW_TAG_subrange_type)
            counts[rank++] = dimension(&child);
    }
    const struct ctype *element = part_type(draft, draft->entry);
    uint64_t stated_size = draft->type->size;
    for (size_t i = rank ? rank : 1; i-- > 0;) {
        struct ctype *array =
            i ? new_type(draft->debug, (struct ctype){.name = "an array"}) : draft->type;
        if (counts[i] && (!element->size || counts[i] > TYPE_SIZE_MAX / element->size))
            return;
        array->kind = CTYPE_ARRAY;
        array->target = element;
        array->count = counts[i];
        array->size = counts[i] * element->size;
        array->alignment = element->alignment;
        array->is_uninhabited = element->is_uninhabited && counts[i];
        array->rust_version = debug_unit(draft->debug, draft->entry)->rust_version;
        array->may_be_packed = element->may_be_packed;
        array->is_immovable = element->is_immovable;
        array->may_be_immovable = element->may_be_immovable;
        element = array;
    }
    draft->type->is_vector = die_flag(draft->entry, DW_AT_GNU_vector);
    if (draft->type->is_vector) /* one of three elements has the size of four */
        draft->type->alignment = draft->type->size =
            stated_size > element->size ? stated_size : element->size;
}

static bool is_struct(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/** The type of nullptr, or gcc's account of a transparent union, which has no members. */
static bool is_pointer_in_disguise(const struct draft *draft, int tag)
{
    if (tag == DW_TAG_unspecified_type)
        return strcmp(draft->type->name, "decltype(nullptr)") == 0;
    return tag == DW_TAG_union_type && draft->type->size == WORD &&
           !dwarf_haschildren(draft->entry);
}

static void fill(const struct draft *draft, int tag)
{
    if (tag == DW_TAG_base_type)
        convert_base(draft);
    else if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
        convert_pointer(draft, tag);
    else if (tag == DW_TAG_pointer_type || is_pointer_in_disguise(draft, tag))
        convert_pointer(draft, DW_TAG_pointer_type);
    else if (tag == DW_TAG_ptr_to_member_type)
        convert_member_pointer(draft);
    else if (tag == DW_TAG_enumeration_type)
        convert_enum(draft);
    else if (tag == DW_TAG_array_type)
        convert_array(draft);
    else if (is_struct(tag) && !dwarf_hasattr(draft->entry, DW_AT_declaration))
        struct_convert(draft, tag);
    if (is_struct(tag))
        type_find_idiom(draft->debug, draft->entry, draft->type);
}

static const struct ctype *convert(struct debug *debug, Dwarf_Die entry, int depth)
{
    Dwarf_Die named = entry;
    if (!type_peel(&entry))
        return &void_type;
    const struct ctype *known = map_get(&debug->types, die_key(&entry));
    if (known || depth >= NESTING_MAX)
        return known ?: &damaged_type;
    /* A type that holds itself finds this. */
    map_put(&debug->types, die_key(&entry), (void *)&damaged_type);

    struct arena *arena = &debug->image->arena;
    SCOPED(buffer) struct buffer name = {0};
    int tag = dwarf_tag(&entry);
    spell_type(debug, is_struct(tag) && !dwarf_diename(&entry) ? &named : &entry, &name);
    uint64_t size = die_number(&entry, DW_AT_byte_size, 0);
    struct ctype *type =
        new_type(debug, (struct ctype){CTYPE_OPAQUE, arena_strdup(arena, buffer_text(&name)),
                                       size < TYPE_SIZE_MAX ? size : 0, .alignment = 1});
    type->origin = arena_copy(arena, &(struct ctype_origin){.debug = debug}, sizeof *type->origin);
    fill(&(struct draft){debug, &entry, type, depth}, tag);
    if (type->origin->weight > WEIGHT_MAX || type->origin->depth > NESTING_MAX)
        *type = (struct ctype){CTYPE_OPAQUE, type->name, type->size, .alignment = type->alignment};

    Dwarf_Die definition;
    known = type;
    if (type->kind == CTYPE_OPAQUE && is_struct(tag) && dwarf_hasattr(&entry, DW_AT_declaration) &&
        debug_definition(debug, &entry, &definition))
        known = convert(debug, definition, depth + 1);
    map_put(&debug->types, die_key(&entry), (void *)known);
    return known;
}

const struct ctype *type_of_entry(struct debug *debug, Dwarf_Die *entry)
{
    return convert(debug, *entry, 0);
}

const struct ctype *die_type(struct debug *debug, Dwarf_Die *die)
{
    return referred_type(debug, die, 0);
}

const struct ctype *ctype_target(const struct ctype *pointer)
{
    struct ctype_origin *origin = pointer->origin;
    if (pointer->target)
        return pointer->target;
    return origin && origin->target.addr ? convert(origin->debug, origin->target, 0) : &void_type;
}

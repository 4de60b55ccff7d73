#include "arch/x86_64/abi_rust.h"

#include "arch/abi.h"
#include "base/text.h"

/* Versions of rustc, as the N of 1.N. */
enum {
    OLDEST_KNOWN = 63, /* these two bound the versions whose small aggregates have been tested */
    NEWEST_KNOWN = 97,
    LAST_STRICT = 76, /* up to here, variants share a scalar only if its type is the same */
    FIRST_LAX = 80,   /* from here, integers and pointers of one size will do */
};

static const struct rust_form unsure = {.kind = RUST_UNSURE};
static const struct rust_form memory = {.kind = RUST_MEMORY};
static const struct rust_form nothing = {.kind = RUST_SCALARS};

static struct rust_form form_of(const struct ctype *type, bool is_repr_c);

static struct rust_form one_scalar(enum ctype_kind kind, bool is_signed, uint64_t size)
{
    return (struct rust_form){RUST_SCALARS, 1, {{kind, is_signed, 0, size}}};
}

static struct rust_form member_form(const struct member *member, bool is_repr_c)
{
    struct rust_form form = form_of(member->type, is_repr_c);
    for (size_t i = 0; i < form.count; i++)
        form.scalars[i].offset += member->bit_offset / 8;
    return form;
}

/** Scalars stand for a type only if they alone would be laid out as it is. */
static struct rust_form if_natural(struct rust_form form, const struct ctype *type)
{
    if (form.kind != RUST_SCALARS)
        return form;
    uint64_t end = 0, alignment = 1;
    for (size_t i = 0; i < form.count; i++) {
        const struct rust_scalar *scalar = &form.scalars[i];
        if (scalar->size > ABI_WORD)
            return unsure; /* its alignment has changed between versions */
        if (scalar->offset != ((end + scalar->size - 1) & -scalar->size))
            return memory;
        end = scalar->offset + scalar->size;
        alignment = scalar->size > alignment ? scalar->size : alignment;
    }
    bool fits = type->alignment == alignment && type->size == ((end + alignment - 1) & -alignment);
    return fits ? form : memory;
}

static struct rust_form joined(struct rust_form a, struct rust_form b)
{
    if (a.kind == RUST_MEMORY || b.kind == RUST_MEMORY)
        return memory;
    if (a.kind == RUST_UNSURE || b.kind == RUST_UNSURE)
        return unsure;
    if (!a.count || !b.count)
        return a.count ? a : b;
    if (a.count + b.count > 2)
        return memory;
    bool is_in_order = a.scalars->offset < b.scalars->offset;
    return (struct rust_form){
        RUST_SCALARS, 2, {*(is_in_order ? a : b).scalars, *(is_in_order ? b : a).scalars}};
}

static struct rust_form fields_form(const struct ctype *type, bool is_repr_c)
{
    struct rust_form form = nothing;
    for (size_t i = 0; i < type->count; i++)
        form = joined(form, member_form(&type->members[i], is_repr_c));
    return form;
}

/** A tuple is not, and of the standard library's wrappers only the atomics are. */
static bool may_be_repr_c(const char *name)
{
    return strstr(name, "::atomic::") ||
           !(name[0] == '(' || text_starts_with(name, "core::") ||
             text_starts_with(name, "alloc::") || text_starts_with(name, "std::"));
}

static struct rust_form struct_form(const struct ctype *type, bool is_repr_c)
{
    struct rust_form form = if_natural(fields_form(type, is_repr_c), type);
    return form.count == 1 && is_repr_c && may_be_repr_c(type->name) ? memory : form;
}

/** The scalar that two variants can both keep their field in. */
static struct rust_form shared(struct rust_form a, struct rust_form b, unsigned version)
{
    if (a.kind == RUST_MEMORY || b.kind == RUST_MEMORY || a.count > 1 || b.count > 1)
        return memory;
    if (!a.count || !b.count)
        return joined(a, b);
    const struct rust_scalar *left = a.scalars, *right = b.scalars;
    if (left->offset != right->offset || left->size != right->size ||
        (left->kind == CTYPE_FLOAT) != (right->kind == CTYPE_FLOAT))
        return memory;
    if ((left->kind == right->kind && left->is_signed == right->is_signed) || version >= FIRST_LAX)
        return a;
    return version && version <= LAST_STRICT ? memory : unsure;
}

static struct rust_form enum_form(const struct ctype *type, bool is_repr_c)
{
    const struct variants *variants = type->variants;
    if (variants->has_dead_data || !type->count)
        return unsure;
    struct rust_form payload = nothing;
    for (size_t i = 0; i < type->count - variants->has_default; i++)
        payload =
            shared(payload, fields_form(type->members[i].type, is_repr_c), type->rust_version);
    if (!variants->has_default)
        return if_natural(joined(member_form(&variants->tag, is_repr_c), payload), type);
    /* It is passed as the variant that has its tag in a niche, if no other holds data. */
    if (payload.kind != RUST_SCALARS || payload.count)
        return payload.kind == RUST_UNSURE ? unsure : memory;
    return if_natural(fields_form(type->members[type->count - 1].type, is_repr_c), type);
}

/** Here RUST_MEMORY is anything but scalars, however small. */
static struct rust_form form_of(const struct ctype *type, bool is_repr_c)
{
    if (!type->size)
        return type->kind == CTYPE_OPAQUE ? unsure : nothing;
    switch (type->kind) {
    case CTYPE_INTEGER:
    case CTYPE_BOOL:
    case CTYPE_ENUM:
        return one_scalar(CTYPE_INTEGER, type->is_signed, type->size);
    case CTYPE_FLOAT:
    case CTYPE_POINTER:
        return one_scalar(type->kind, false, type->size);
    case CTYPE_ARRAY:
        return memory;
    case CTYPE_STRUCT:
        if (type->is_union)
            return unsure;
        return (type->variants ? enum_form : struct_form)(type, is_repr_c);
    default:
        return unsure;
    }
}

static bool has_wide_scalar(const struct ctype *type)
{
    for (size_t i = 0; type->kind == CTYPE_STRUCT && i < type->count; i++)
        if (has_wide_scalar(type->members[i].type))
            return true;
    return type->kind != CTYPE_STRUCT && type->kind != CTYPE_ARRAY && type->size > ABI_WORD;
}

struct rust_form rust_passing(const struct ctype *type, bool is_repr_c)
{
    /* A pair with a 128-bit half is still passed as two values. */
    if (type->size > 4 * ABI_WORD)
        return memory;
    struct rust_form form = form_of(type, is_repr_c);
    if (form.kind == RUST_SCALARS)
        return form.count && form.scalars->size > ABI_WORD ? unsure : form;
    if (type->size > 2 * ABI_WORD)
        return has_wide_scalar(type) ? form : memory;
    if (form.kind == RUST_UNSURE)
        return form;
    if (type->rust_version < OLDEST_KNOWN || type->rust_version > NEWEST_KNOWN)
        return unsure;
    return type->size > ABI_WORD ? memory : one_scalar(CTYPE_INTEGER, false, type->size);
}

/*
 * Which definition a type's name means. In C, each source file can have a struct of its own under
 * one tag, and the one that a file only declares may be in a library with no debug information.
 */
#include "base/text.h"
#include "debuginfo/lookup.h"

static uint64_t mix(uint64_t hash, uint64_t number)
{
    return map_hash((uint64_t[]){hash, number}, 2 * sizeof hash);
}

static uint64_t mix_name(uint64_t hash, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die) ?: "";
    return mix(hash, map_hash(name, strlen(name)));
}

/** Goes through pointers and arrays, as far as a base type or a tag. */
static uint64_t mix_type(uint64_t hash, Dwarf_Die type)
{
    for (int steps = 0;
         steps < NESTING_MAX && die_reference(&type, DW_AT_type, &type) && type_peel(&type);
         steps++) {
        int tag = dwarf_tag(&type);
        if (tag == DW_TAG_base_type)
            return mix(mix(hash, dwarf_bytesize(&type)), die_number(&type, DW_AT_encoding, 0));
        if (tag != DW_TAG_pointer_type && tag != DW_TAG_array_type)
            return mix_name(hash, &type);
        hash = mix(hash, tag);
    }
    return hash;
}

/** Of what every compiler says alike: they spell base types differently, for one. */
static uint64_t fingerprint(Dwarf_Die *definition)
{
    uint64_t hash = dwarf_bytesize(definition);
    die_foreach(child, definition) {
        int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_member && tag != DW_TAG_enumerator) ||
            dwarf_hasattr(&child, DW_AT_declaration) || dwarf_hasattr(&child, DW_AT_artificial))
            continue;
        hash = mix(mix_name(hash, &child), die_number(&child, DW_AT_bit_size, 0));
        hash = mix_type(mix(hash, die_number(&child, DW_AT_const_value, 0)), child);
    }
    return hash;
}

static bool all_are_alike(struct named *definitions)
{
    uint64_t first = fingerprint(&definitions->die);
    for (struct named *other = definitions->next; other; other = other->next)
        if (fingerprint(&other->die) != first)
            return false;
    return true;
}

static bool is_in_header(struct debug *debug, Dwarf_Die *die)
{
    const char *file = die_file(debug, die, DW_AT_decl_file);
    return file && strcmp(strrchr(file, '.') ?: "", ".c") != 0;
}

static bool is_visible(struct debug *debug, Dwarf_Die *die)
{
    return die_flag(die, DW_AT_external) || is_in_header(debug, die);
}

static bool is_imported(struct debug *debug, Dwarf_Die *die)
{
    struct function_list imports = {0};
    if (dwarf_tag(die) == DW_TAG_subprogram && die_symbol(die))
        functions_imported(debug->image, die_symbol(die), &imports);
    bool is_found = imports.len;
    vec_free(&imports);
    return is_found;
}

/** A search for a declaration at file scope that mentions `type` and passes `test`. */
struct mention {
    struct debug *debug;
    Dwarf_Die *type;
    bool (*test)(struct debug *debug, Dwarf_Die *declaration);
    bool is_found;
};

static bool visit(void *context, Dwarf_Die *die, Dwarf_Die *parents, size_t depth)
{
    struct mention *mention = context;
    if (mention->is_found || (depth > 1 && dwarf_tag(die) == DW_TAG_variable))
        return false;
    Dwarf_Die type = *die;
    for (int steps = 0; steps < NESTING_MAX && die_reference(&type, DW_AT_type, &type); steps++)
        if (type.addr == mention->type->addr)
            mention->is_found = mention->test(mention->debug, &parents[1]);
    return depth == 1;
}

static bool is_mentioned(struct debug *debug, Dwarf_Die *type,
                         bool (*test)(struct debug *debug, Dwarf_Die *declaration))
{
    struct mention mention = {debug, type, test, false};
    unit_walk(debug, debug_unit(debug, type), (struct walker){visit, &mention});
    return mention.is_found;
}

/** A source file's own struct counts if the file lets it out, and no library lays claim to it. */
static bool can_be_meant(struct debug *debug, Dwarf_Die *declaration, Dwarf_Die *definition)
{
    return !debug_unit(debug, definition)->is_plain_c || is_in_header(debug, definition) ||
           (is_mentioned(debug, definition, is_visible) &&
            !is_mentioned(debug, declaration, is_imported));
}

bool debug_definition(struct debug *debug, Dwarf_Die *declaration, Dwarf_Die *out)
{
    SCOPED(buffer) struct buffer name = {0};
    if (!die_put_name(debug, declaration, &name))
        return false;
    struct named all = lookup_anywhere(debug, CATEGORY_TAGGED, buffer_text(&name));
    if (!all.die.addr || !all_are_alike(&all))
        return false;
    for (struct named *each = &all; each; each = each->next) {
        *out = each->die;
        if (can_be_meant(debug, declaration, out))
            return true;
    }
    return false;
}

const struct ctype *type_named(struct image *image, const struct function *near, const char *name)
{
    static const char *const keywords[] = {"struct ", "class ", "union ", "enum "};
    struct debug *debug = image_debug(image);
    bool is_tagged = false;
    for (size_t i = 0; i < COUNT(keywords) && !is_tagged; i++) {
        is_tagged = text_starts_with(name, keywords[i]);
        name += is_tagged ? strlen(keywords[i]) + strspn(name + strlen(keywords[i]), " ") : 0;
    }
    for (int attempt = 0; debug && attempt < 4; attempt++) {
        enum category category = attempt % 2 ? CATEGORY_TAGGED : CATEGORY_TYPEDEF;
        if (is_tagged && category != CATEGORY_TAGGED)
            continue;
        struct named named = attempt < 2 ? lookup_near(near, category, name)
                                         : lookup_anywhere(debug, category, name);
        if (named.die.addr && all_are_alike(&named))
            return type_of_entry(debug, &named.die);
    }
    return NULL;
}

#include "debuginfo/libc.h"
#include "base/text.h"

#include "debuginfo/private.h"

#include <pthread.h>

#define NUMBER(kind_, name_, size_, ...)                                                     \
    {                                                                                        \
        .kind = (kind_), .name = (name_), .size = (size_), .alignment = (size_), __VA_ARGS__ \
    }
#define SIGNED(name, size) NUMBER(CTYPE_INTEGER, name, size, .is_signed = true)
#define UNSIGNED(name, size) NUMBER(CTYPE_INTEGER, name, size)
#define POINTER(name, ...) NUMBER(CTYPE_POINTER, name, sizeof(void *), __VA_ARGS__)

static const struct ctype void_type = {.kind = CTYPE_VOID, .name = "void"};
static const struct ctype char_type =
    NUMBER(CTYPE_INTEGER, "char", 1, .is_signed = true, .is_character = true);
static const struct ctype unknown_type = {.kind = CTYPE_OPAQUE, .name = "a type of libc's"};
static const struct ctype numbers[] = {
    SIGNED("signed char", 1),
    SIGNED("short", 2),
    SIGNED("int", 4),
    SIGNED("long", 8),
    SIGNED("long long", 8),
    SIGNED("__int128", 16),
    UNSIGNED("unsigned char", 1),
    UNSIGNED("unsigned short", 2),
    UNSIGNED("unsigned", 4),
    UNSIGNED("unsigned int", 4),
    UNSIGNED("unsigned long", 8),
    UNSIGNED("unsigned long long", 8),
    UNSIGNED("unsigned __int128", 16),
    SIGNED("int8_t", 1),
    SIGNED("int16_t", 2),
    SIGNED("int32_t", 4),
    SIGNED("int64_t", 8),
    UNSIGNED("uint8_t", 1),
    UNSIGNED("uint16_t", 2),
    UNSIGNED("uint32_t", 4),
    UNSIGNED("uint64_t", 8),
    UNSIGNED("size_t", 8),
    SIGNED("ssize_t", 8),
    SIGNED("off_t", 8),
    SIGNED("time_t", 8),
    SIGNED("pid_t", 4),
    UNSIGNED("uid_t", 4),
    UNSIGNED("gid_t", 4),
    UNSIGNED("socklen_t", 4),
    NUMBER(CTYPE_BOOL, "bool", 1),
    NUMBER(CTYPE_FLOAT, "float", 4),
    NUMBER(CTYPE_FLOAT, "double", 8),
    NUMBER(CTYPE_FLOAT, "long double", 16, .is_extended = true),
};

static const struct ctype string_type =
    POINTER("char *", .target = &char_type, .pointee = POINTEE_TEXT);
static const struct ctype buffer_type = POINTER("char *", .target = &char_type);
static const struct ctype address_type = POINTER("void *", .target = &void_type);
static const struct ctype code_type =
    POINTER("a function pointer", .target = &unknown_type, .pointee = POINTEE_CODE);

static bool spells(struct bytes text, const char *word)
{
    return text.len == strlen(word) && memcmp(text.data, word, text.len) == 0;
}

static const struct ctype *base_type(struct bytes name)
{
    if (spells(name, void_type.name))
        return &void_type;
    if (spells(name, char_type.name))
        return &char_type;
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (spells(name, numbers[i].name))
            return &numbers[i];
    return NULL;
}

const struct ctype *type_built_in(const char *name)
{
    return base_type(bytes_of_text(name));
}

/** A type and a name, such as "const char *path". */
struct declarator {
    struct bytes base, constants, name;
    bool is_const;
    size_t stars;
};

static struct declarator split_declarator(const char *start, const char *end)
{
    struct declarator parts = {.is_const = text_starts_with(start, "const ")};
    start += parts.is_const ? strlen("const ") : 0;
    const char *at = end;
    while (at > start && at[-1] != ' ' && at[-1] != '*')
        at--;
    parts.name = bytes_of(at, end - at);
    for (; at > start && (at[-1] == ' ' || at[-1] == '*'); at--)
        parts.stars += at[-1] == '*';
    const char *colon = memchr(start, ':', at - start);
    parts.base = bytes_of(start, (colon ? colon : at) - start);
    if (colon)
        parts.constants = bytes_of(colon + 1, at - colon - 1);
    return parts;
}

static struct bytes declared_name(const char *declaration)
{
    return split_declarator(declaration, strchr(declaration, '(')).name;
}

static struct map declarations; /* by the hash of the name */

static void index_declarations(void)
{
    for (const char *const *declaration = libc_declarations; *declaration; declaration++) {
        struct bytes name = declared_name(*declaration);
        map_put(&declarations, map_hash(name.data, name.len), (void *)*declaration);
    }
}

static const char *declaration_of(struct bytes name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_declarations);
    const char *found = map_get(&declarations, map_hash(name.data, name.len));
    struct bytes own = found ? declared_name(found) : (struct bytes){0};
    return found && own.len == name.len && memcmp(own.data, name.data, own.len) == 0 ? found : NULL;
}

static bool is_from_libc(const struct function *function)
{
    static const char *const libraries[] = {"libc.so", "libc-2",     "libm.so", "libm-2",
                                            "libdl",   "libpthread", "ld-musl"};
    if (function->kind == FUNCTION_IMPORT)
        return true;
    if (function->is_clone || function->kind == FUNCTION_INLINED || !function->symbol)
        return false;
    for (size_t i = 0; i < COUNT(libraries); i++)
        if (text_starts_with(image_name(function->image), libraries[i]))
            return true;
    const struct elf *elf = function->image->elf;
    bool is_static = !elf_segment(elf, PT_INTERP) && !elf_dynamic(elf, DT_NEEDED, 0) &&
                     (elf->header->e_type == ET_EXEC || elf_dynamic(elf, DT_FLAGS_1, 0) & DF_1_PIE);
    return is_static && (!function->is_local || function->kind == FUNCTION_IFUNC);
}

/* Variants for large files, for C standards and without locking take the same arguments. */
static const char *find_declaration(const struct function *function)
{
    static const char *const prefixes[] = {"", "__isoc99_", "__isoc23_"};
    static const char *const suffixes[] = {"", "64", "_unlocked"};
    if (!is_from_libc(function))
        return NULL;
    const char *symbol = function->names[NAME_RAW], *found = NULL;
    size_t len = strlen(symbol);
    for (size_t i = 0; i < COUNT(prefixes) * COUNT(suffixes) && !found; i++) {
        const char *prefix = prefixes[i / COUNT(suffixes)], *suffix = suffixes[i % COUNT(suffixes)];
        size_t before = strlen(prefix), after = strlen(suffix);
        if (len > before + after && strncmp(symbol, prefix, before) == 0 &&
            strcmp(symbol + len - after, suffix) == 0)
            found = declaration_of(bytes_of(symbol + before, len - before - after));
    }
    return found;
}

static const struct ctype *declared_type(struct declarator parts, bool is_result,
                                         struct arena *arena)
{
    const struct ctype *type = base_type(parts.base);
    if (!parts.stars)
        return type ? type : spells(parts.base, "function") ? &code_type : &address_type;
    if (type == &char_type) {
        bool is_string = parts.is_const || is_result || parts.stars > 1;
        type = is_string ? &string_type : &buffer_type;
        parts.stars--;
    }
    for (type = type ? type : &unknown_type; parts.stars; parts.stars--)
        type = arena_copy(arena, &(struct ctype)POINTER("a pointer", .target = type), sizeof *type);
    return type;
}

bool libc_prototype(const struct function *function, struct arena *arena, struct prototype *out)
{
    const char *text = find_declaration(function);
    if (!text)
        return false;
    const char *at = strchr(text, '(');
    struct declarator parts = split_declarator(text, at);
    *out = (struct prototype){.result = declared_type(parts, true, arena),
                              .result_shown_as = libc_constants(parts.constants),
                              .is_variadic = strstr(at, "...")};
    size_t most = 1;
    for (const char *comma = at; (comma = strchr(comma + 1, ','));)
        most++;
    out->parameters = ARENA_NEW(arena, struct parameter, most);
    while (*at != ')') {
        const char *start = at + 1 + (*at == ',');
        at = start + strcspn(start, ",)");
        parts = split_declarator(start, at);
        if (parts.base.len) /* not "void" or "..." */
            out->parameters[out->count++] = (struct parameter){
                .name = arena_strndup(arena, (const char *)parts.name.data, parts.name.len),
                .type = declared_type(parts, false, arena),
                .shown_as = libc_constants(parts.constants)};
    }
    return true;
}

char *libc_declaration(const struct function *function)
{
    const char *text = find_declaration(function);
    if (!text)
        return NULL;
    struct bytes name = declared_name(text);
    struct buffer out = {0};
    for (const char *at = text; *at;) {
        if (at == (const char *)name.data) {
            buffer_add_text(&out, function->names[NAME_RAW]);
            at += name.len;
        } else if (*at == ':') {
            at += strcspn(at, " ");
        } else {
            buffer_add_byte(&out, *at++);
        }
    }
    buffer_add_byte(&out, 0);
    return (char *)out.items;
}

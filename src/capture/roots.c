/* What an item starts from: an argument, the result, errno or a name. */
#include "capture/builder.h"

#include "debuginfo/debug_file.h"

static const struct ctype errno_type = {
    CTYPE_INTEGER, "int", sizeof(int), sizeof(int), .is_signed = true, .display = DISPLAY_ERRNO};

static bool is_floating(const struct ctype *type)
{
    return type->kind == CTYPE_FLOAT || type->kind == CTYPE_COMPLEX;
}

static struct operand unavailable(const struct ctype *type, enum value_status why)
{
    return (struct operand){type, .location = location_missing(why)};
}

const char *parameter_key(struct builder *builder, size_t index)
{
    const struct parameter *parameters = builder->prototype.parameters;
    const char *name = parameters[index].name;
    bool is_float = is_floating(parameters[index].type);
    size_t number = 1, namesakes = 0;
    for (size_t i = 0; i < index; i++) {
        number += is_floating(parameters[i].type) == is_float;
        namesakes += name && parameters[i].name && strcmp(parameters[i].name, name) == 0;
    }
    if (name && name[0] && !namesakes)
        return name;
    AUTO_FREE char *key = xasprintf("%s%zu", is_float ? "fparg" : "arg", number);
    return arena_strdup(&builder->scratch, key);
}

struct operand root_parameter(struct builder *builder, size_t index, bool by_name)
{
    const struct parameter *parameter = &builder->prototype.parameters[index];
    const struct ctype *type =
        by_name && parameter->shown_as ? parameter->shown_as : parameter->type;
    return operand_located(builder, builder->placement.parameters[index], type, true);
}

/** The type that the calling convention is asked about, for a value with none. */
static const struct ctype *assumed_type(const struct term *term, const struct item *item)
{
    bool is_whole = item && item->term == term;
    bool is_float = term->kind == TERM_FPARG ||
                    (term->kind == TERM_RETVAL && is_whole && item->format == FORMAT_FLOAT);
    if (!is_float)
        return type_built_in("long");
    return type_built_in(is_whole && item->bits == 80 ? "long double" : "double");
}

static struct operand untyped(struct builder *builder, struct location location,
                              const struct ctype *assumed, bool is_from_entry)
{
    struct operand operand = operand_located(builder, location, NULL, is_from_entry);
    operand.is_float = assumed->kind == CTYPE_FLOAT;
    operand.type = assumed->is_extended ? assumed : NULL;
    return operand;
}

static struct error *at_explicit_place(struct builder *builder, const struct term *term,
                                       const struct item *item, struct operand *out)
{
    const struct ctype *assumed = assumed_type(term, item);
    bool is_argument = term->kind != TERM_RETVAL;
    struct piece piece = {PIECE_FRAME, .size = ABI_REGISTER_MAX_SIZE,
                          .offset = (int64_t)term->stack_word * ABI_WORD - ABI_FRAME_AT_ENTRY};
    if (term->register_name) {
        piece = (struct piece){.kind = PIECE_REGISTER};
        if (!abi_register_named(term->register_name, &piece.reg))
            return error_usage("there is no register '%s'; give its full name, as gdb has it",
                               term->register_name);
        piece.size = abi_register_size(piece.reg);
        if (abi_register_is_float(piece.reg))
            assumed = type_built_in(abi_register_is_extended(piece.reg) ? "long double" : "double");
    }
    struct location location = {arena_copy(&builder->scratch, &piece, sizeof piece), 1,
                                VALUE_UNKNOWN_PLACE};
    *out = untyped(builder, location, assumed, is_argument);
    return NULL;
}

/** The `number`th further argument of one class, all those before it being words or doubles. */
static struct operand further_argument(struct builder *builder, struct abi_call call,
                                       int64_t number, const struct ctype *assumed)
{
    const struct ctype *before = assumed->is_extended ? type_built_in("double") : assumed;
    for (; number > 1; number--)
        abi_next(&call, before);
    return untyped(builder, abi_next(&call, assumed), assumed, true);
}

static char *list_parameters(struct builder *builder)
{
    struct name_list names = {0};
    for (size_t i = 0; i < builder->prototype.count; i++)
        vec_push(&names, xstrdup(parameter_key(builder, i)));
    AUTO_FREE char *joined = name_list_join(&names);
    return joined[0] ? xasprintf("its parameters are %s", joined) : xstrdup("it has no parameters");
}

static struct error *argument(struct builder *builder, const struct term *term,
                              const struct item *item, struct operand *out)
{
    const struct ctype *assumed = assumed_type(term, item);
    const struct function *function = builder->request->function;
    bool wants_float = term->kind == TERM_FPARG;
    if (function_is_go(function)) {
        *out = unavailable(NULL, VALUE_GO_CONVENTION);
        return NULL;
    }
    if (!builder->has_prototype) {
        struct abi_call call;
        abi_begin(&call, ABI_STANDARD, type_built_in("void"), &builder->scratch);
        *out = function->kind == FUNCTION_INLINED
                   ? unavailable(NULL, VALUE_UNKNOWN_PLACE)
                   : further_argument(builder, call, term->number, assumed);
        return NULL;
    }
    int64_t seen = 0;
    for (size_t i = 0; i < builder->prototype.count; i++) {
        if (is_floating(builder->prototype.parameters[i].type) == wants_float &&
            ++seen == term->number) {
            *out = root_parameter(builder, i, false);
            return NULL;
        }
    }
    if (builder->prototype.is_variadic) {
        *out =
            builder->placement.keeps_convention
                ? further_argument(builder, builder->placement.rest, term->number - seen, assumed)
                : unavailable(NULL, VALUE_UNKNOWN_PLACE);
        return NULL;
    }
    AUTO_FREE char *parameters = list_parameters(builder);
    if (!builder->prototype.count)
        return error_usage("%s", parameters);
    return error_usage("it has %d %s parameter%s, and %s counts only those; %s", (int)seen,
                       wants_float ? "floating-point" : "integer, pointer or struct",
                       seen == 1 ? "" : "s", wants_float ? "fpargN" : "argN", parameters);
}

static struct error *result(struct builder *builder, const struct term *term,
                            const struct item *item, struct operand *out)
{
    const struct function *function = builder->request->function;
    const struct prototype *prototype = &builder->prototype;
    if (function_is_go(function)) {
        *out = unavailable(NULL, VALUE_GO_CONVENTION);
    } else if (!builder->has_prototype) {
        struct abi_call call;
        const struct ctype *assumed = assumed_type(term, item);
        *out = untyped(builder, abi_begin(&call, ABI_STANDARD, assumed, &builder->scratch), assumed,
                       false);
    } else if (prototype->result->kind == CTYPE_VOID) {
        return error_usage("it returns nothing");
    } else {
        bool is_automatic = !item && prototype->result_shown_as;
        *out = operand_located(builder,
                               placement_result(function, &builder->placement, &builder->scratch),
                               is_automatic ? prototype->result_shown_as : prototype->result,
                               builder->placement.result_is_from_entry);
    }
    return NULL;
}

static struct fetched thread_pointer(struct builder *builder)
{
    return read_add(builder, (struct read){READ_THREAD_POINTER, .size = ABI_WORD});
}

static struct operand thread_local(struct builder *builder, struct fetched offset,
                                   const struct ctype *type)
{
    return operand_at(read_compute(builder, thread_pointer(builder), OPERATION_ADD, offset), type);
}

/** Of the variable itself, or of the word that leads to it. */
static struct fetched image_address(struct builder *builder, const struct variable *variable)
{
    if (variable->image != builder->request->function->image)
        return read_link(builder, (struct link){LINK_GLOBAL, variable->image, variable->address});
    return read_add(builder, (struct read){READ_MODULE_ADDRESS, .size = ABI_WORD,
                                           .number = (int64_t)variable->address});
}

static struct fetched word_at(struct builder *builder, struct fetched address, int64_t offset)
{
    return read_memory(builder, address,
                       (struct read){READ_MEMORY, .number = offset, .size = ABI_WORD});
}

/* A thread's table can be out of date for a library from dlopen, and nothing in reach shows it. */
static struct operand in_library_block(struct builder *builder, const struct variable *variable,
                                       const struct ctype *type)
{
    const struct plan_request *request = builder->request;
    if (!request->other_count || !image_has_early_block(request->others[0], variable->image))
        return unavailable(type, VALUE_UNKNOWN_PLACE);
    struct fetched slots = image_address(builder, variable);
    struct fetched table = word_at(builder, thread_pointer(builder), ABI_THREAD_BLOCKS);
    struct fetched row = read_compute(builder, word_at(builder, slots, 0), OPERATION_MULTIPLY,
                                      read_constant(builder, 2 * ABI_WORD));
    struct fetched block = word_at(builder, read_compute(builder, table, OPERATION_ADD, row), 0);
    struct fetched offset = variable->has_offset_slot
                                ? word_at(builder, slots, ABI_WORD)
                                : read_constant(builder, variable->block_offset);
    return operand_at(read_compute(builder, block, OPERATION_ADD, offset), type);
}

static struct operand global(struct builder *builder, const struct variable *variable)
{
    const struct ctype *type = variable->type;
    if (!type && variable->size && variable->size < ABI_WORD)
        type = type_built_in(variable->size >= 4   ? "int"
                             : variable->size >= 2 ? "short"
                                                   : "int8_t");
    uint64_t size, alignment;
    switch (variable->storage) {
    case STORAGE_ADDRESS:
        return operand_at(image_address(builder, variable), type);
    case STORAGE_SLOT:
        return operand_at(word_at(builder, image_address(builder, variable), 0), type);
    case STORAGE_THREAD:
        if (!image_thread_block(variable->image, &size, &alignment))
            return unavailable(type, VALUE_UNKNOWN_PLACE);
        return thread_local(
            builder, read_constant(builder, abi_thread_offset(variable->address, size, alignment)),
            type);
    case STORAGE_THREAD_SLOT:
        return thread_local(builder, word_at(builder, image_address(builder, variable), 0), type);
    case STORAGE_THREAD_MODULE:
        return in_library_block(builder, variable, type);
    case STORAGE_CONSTANT:
        break;
    }
    return operand_located(builder, variable->location, type, false);
}

struct images libraries_to_come(const struct plan_request *request)
{
    struct images libraries;
    libraries.items = image_likely_libraries(request->function->image, &libraries.len);
    return libraries;
}

static struct error *named(struct builder *builder, const char *name, struct operand *out)
{
    const struct plan_request *request = builder->request;
    for (size_t i = 0; i < builder->prototype.count; i++) {
        if (strcmp(parameter_key(builder, i), name) == 0) {
            *out = root_parameter(builder, i, true);
            return NULL;
        }
    }
    struct variable variable;
    if (variable_named(request->function, (struct images){request->others, request->other_count},
                       name, &builder->scratch, &variable) ||
        variable_named(request->function, libraries_to_come(request), name, &builder->scratch,
                       &variable)) {
        if (variable.is_ambiguous)
            return error_usage("several source files have a static '%s', and the function's own "
                               "has none",
                               name);
        *out = global(builder, &variable);
        return NULL;
    }
    if (name[1] && !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
        return error_usage("no parameter or global is called '%s'; if it is a constant's name, put "
                           "it in double quotes",
                           name);
    const char *quoting = builder->is_in_condition ? "; a string goes in double quotes" : "";
    if (builder->has_prototype) {
        AUTO_FREE char *parameters = list_parameters(builder);
        return error_usage("no parameter or global is called '%s'; %s%s", name, parameters,
                           quoting);
    }
    AUTO_FREE char *hint = image_debug_hint(request->function->image);
    return error_usage("no global is called '%s', and its parameters' names are not known; use "
                       "argN%s%s%s",
                       name, quoting, hint ? ". " : "", hint ? hint : "");
}

struct error *root_evaluate(struct builder *builder, const struct term *term,
                            const struct item *item, struct operand *out)
{
    if (term->kind == TERM_RETVAL && builder->draft != &builder->exit)
        return error_usage("retval is not known at the entry; ask for it with -R");
    if (term->register_name || term->on_stack)
        return at_explicit_place(builder, term, item, out);
    switch (term->kind) {
    case TERM_RETVAL:
        return result(builder, term, item, out);
    case TERM_ERRNO:
        *out = thread_local(builder, read_link(builder, (struct link){.kind = LINK_ERRNO}),
                            &errno_type);
        return NULL;
    case TERM_NAME:
        return named(builder, term->name, out);
    default:
        return argument(builder, term, item, out);
    }
}

#include "capture/builder.h"
#include "debuginfo/debug_file.h"
#include "debuginfo/stack.h"

static const char result_key[] = "retval";

static void draft_free(struct draft *draft)
{
    vec_free(&draft->reads);
    vec_free(&draft->fields);
    vec_free(&draft->shapes);
}

static void builder_free(struct builder *builder)
{
    draft_free(&builder->entry);
    draft_free(&builder->exit);
    vec_free(&builder->links);
    arena_free(&builder->scratch);
    plan_free(builder->plan);
}

static void builder_start(struct builder *builder, const struct plan_request *request)
{
    size_t size = request->string_size ? request->string_size : STRING_SIZE_DEFAULT;
    *builder = (struct builder){.request = request,
                                .plan = NEW(struct plan),
                                .string_size = size < STRING_SIZE_MAX ? size : STRING_SIZE_MAX};
    builder->draft = &builder->entry;
}

static void find_prototype(struct builder *builder)
{
    const struct plan_request *request = builder->request;
    struct images others = {request->others, request->other_count};
    builder->has_prototype =
        function_prototype(request->function, others, &builder->scratch, &builder->prototype);
    if (builder->has_prototype)
        builder->placement =
            placement_of(request->function, &builder->prototype, &builder->scratch);
    else
        builder->prototype = (struct prototype){0};
}

static bool item_needs_prototype(const struct item *item)
{
    const struct term *root = term_root(item->term);
    return (root->kind != TERM_ERRNO && !root->register_name && !root->on_stack) ||
           (item->length_item && item_needs_prototype(item->length_item));
}

static bool needs_prototype(const struct plan_request *request)
{
    bool needs = request->all_arguments || request->return_value || request->known_result;
    for (size_t i = 0; i < request->entry.len; i++)
        needs |= item_needs_prototype(request->entry.items[i]);
    for (size_t i = 0; i < request->exit.len; i++)
        needs |= item_needs_prototype(request->exit.items[i]);
    return needs;
}

static size_t field_index(const struct draft *draft, const char *key)
{
    size_t index = 0;
    while (index < draft->fields.len && strcmp(draft->fields.items[index].key, key) != 0)
        index++;
    return index;
}

static void put_field(struct builder *builder, const char *key, struct shaped shaped)
{
    struct draft *draft = builder->draft;
    struct field field = {arena_strdup(&builder->plan->arena, key), shaped.type,
                          draft == &builder->exit && strcmp(key, result_key) == 0};
    size_t index = field_index(draft, key);
    if (index == draft->fields.len) {
        vec_push(&draft->fields, field);
        vec_push(&draft->shapes, shaped.shape);
    } else {
        draft->fields.items[index] = field;
        draft->shapes.items[index] = shaped.shape;
    }
}

static bool returns_nothing(const struct builder *builder)
{
    return builder->has_prototype && builder->prototype.result->kind == CTYPE_VOID &&
           builder->prototype.language != LANGUAGE_GO;
}

static struct error *add_item(struct builder *builder, const struct item *item)
{
    const struct plan_request *request = builder->request;
    struct shaped shaped;
    struct error *err = shape_item(builder, item, &shaped);
    if (err && !request->lenient)
        return error_wrap(err, builder->is_in_condition ? "%s: %s in the condition" : "%s@%s",
                          function_name(request->function, NAME_SIMPLE), item->text);
    if (err) {
        error_free(err);
        builder->plan->lacks_prototype |= !builder->has_prototype;
        if (item->term->kind == TERM_RETVAL && returns_nothing(builder))
            return NULL;
        shaped = shape_unavailable(builder, VALUE_NOT_APPLICABLE);
    }
    put_field(builder, item->key, shaped);
    return NULL;
}

static struct error *add_items(struct builder *builder, struct items items, size_t hidden,
                               struct phase *phase)
{
    struct draft *draft = builder->draft;
    for (size_t i = 0; i < items.len - hidden; i++)
        TRY(add_item(builder, items.items[i]));
    phase->shown = draft->fields.len;
    builder->is_in_condition = true;
    for (size_t i = items.len - hidden; i < items.len; i++)
        if (field_index(draft, items.items[i]->key) == draft->fields.len)
            TRY(add_item(builder, items.items[i]));
    builder->is_in_condition = false;
    return NULL;
}

static struct error *compile_entry(struct builder *builder)
{
    const struct plan_request *request = builder->request;
    for (size_t i = 0; request->all_arguments && i < builder->prototype.count; i++)
        put_field(builder, parameter_key(builder, i),
                  shape_declared(builder, root_parameter(builder, i, true), true));
    builder->plan->lacks_prototype = request->all_arguments && !builder->has_prototype;
    return add_items(builder, request->entry, request->entry_hidden, &builder->plan->entry);
}

static struct error *compile_exit(struct builder *builder)
{
    const struct plan_request *request = builder->request;
    builder->draft = &builder->exit;
    bool is_known = builder->has_prototype && builder->prototype.result->kind != CTYPE_VOID;
    if (request->return_value ? !returns_nothing(builder) : request->known_result && is_known) {
        struct operand result;
        TRY(root_evaluate(builder, &(struct term){.kind = TERM_RETVAL}, NULL, &result));
        put_field(builder, result_key, shape_declared(builder, result, true));
    }
    return add_items(builder, request->exit, request->exit_hidden, &builder->plan->exit);
}

/* A field that was replaced or refused leaves reads behind that nothing needs. */

/** Both of these have an entry for each read of a draft. */
struct renumbering {
    bool *is_needed;
    uint32_t *numbers;
};

typedef void slice_visitor(struct slice *slice, struct renumbering *renumbering);

static void keep_read(struct slice *slice, struct renumbering *renumbering)
{
    if (slice->size)
        renumbering->is_needed[slice->read] = true;
}

static void renumber(struct slice *slice, struct renumbering *renumbering)
{
    if (slice->size)
        slice->read = renumbering->numbers[slice->read];
}

static void visit_shapes(struct shape *shapes, size_t count, slice_visitor *visit,
                         struct renumbering *renumbering)
{
    for (size_t i = 0; i < count; i++) {
        visit(&shapes[i].data, renumbering);
        visit(&shapes[i].count, renumbering);
        visit_shapes((struct shape *)shapes[i].children, shapes[i].child_count, visit, renumbering);
    }
}

static void mark_needed(struct draft *draft, struct renumbering *own, struct renumbering *entry)
{
    visit_shapes(draft->shapes.items, draft->shapes.len, keep_read, own);
    for (size_t i = draft->reads.len; i-- > 0;) {
        struct read *read = &draft->reads.items[i];
        if (own->is_needed[i]) {
            keep_read(&read->a, read->kind == READ_SAVED ? entry : own);
            keep_read(&read->b, own);
        }
    }
}

static void seal(struct draft *draft, struct renumbering *own, struct renumbering *entry,
                 struct arena *arena, struct phase *phase)
{
    for (size_t i = 0; i < draft->reads.len; i++) {
        struct read read = draft->reads.items[i];
        if (!own->is_needed[i])
            continue;
        renumber(&read.a, read.kind == READ_SAVED ? entry : own);
        renumber(&read.b, own);
        read.at = phase->raw_size;
        phase->raw_size += (read.size + ABI_WORD - 1) & -ABI_WORD;
        phase->rounds = read.round > phase->rounds ? read.round : phase->rounds;
        own->numbers[i] = phase->read_count;
        draft->reads.items[phase->read_count++] = read;
    }
    size_t count = draft->fields.len;
    visit_shapes(draft->shapes.items, count, renumber, own);
    phase->reads = arena_copy(arena, draft->reads.items, phase->read_count * sizeof(struct read));
    phase->shapes = arena_copy(arena, draft->shapes.items, count * sizeof(struct shape));
    phase->fields = (struct fields){
        arena_copy(arena, draft->fields.items, count * sizeof(struct field)), count};
}

static struct renumbering renumbering_for(struct builder *builder, const struct draft *draft)
{
    return (struct renumbering){ARENA_NEW(&builder->scratch, bool, draft->reads.len),
                                ARENA_NEW(&builder->scratch, uint32_t, draft->reads.len)};
}

static struct plan *builder_finish(struct builder *builder)
{
    struct plan *plan = builder->plan;
    struct renumbering entry = renumbering_for(builder, &builder->entry);
    struct renumbering exit = renumbering_for(builder, &builder->exit);
    mark_needed(&builder->exit, &exit, &entry);
    mark_needed(&builder->entry, &entry, &entry);
    seal(&builder->entry, &entry, &entry, &plan->arena, &plan->entry);
    seal(&builder->exit, &exit, &entry, &plan->arena, &plan->exit);
    plan->link_count = builder->links.len;
    plan->links =
        arena_copy(&plan->arena, builder->links.items, plan->link_count * sizeof(struct link));
    plan->backtrace = builder->request->backtrace;
    return TAKE(builder->plan);
}

struct error *plan_compile(const struct plan_request *request, struct plan **out)
{
    SCOPED(builder) struct builder builder;
    builder_start(&builder, request);
    if (needs_prototype(request))
        find_prototype(&builder);
    TRY(compile_entry(&builder));
    if (request->function->kind != FUNCTION_INLINED)
        TRY(compile_exit(&builder));
    if (request->backtrace && request->function->kind == FUNCTION_INLINED)
        builder.plan->enclosing =
            function_enclosing_frames(request->function, &builder.plan->enclosing_count);
    /* Otherwise the first backtrace would do this, while a thread waits. */
    for (size_t i = 0; request->backtrace && i < request->other_count; i++)
        image_has_dwarf(request->others[i]);
    *out = builder_finish(&builder);
    return NULL;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    arena_free(&plan->arena);
    free(plan);
}

void plan_list_names(const struct function *function, const struct item *prefix,
                     struct name_list *out)
{
    struct plan_request request = {.function = function};
    SCOPED(builder) struct builder builder;
    builder_start(&builder, &request);
    find_prototype(&builder);
    if (!prefix) {
        for (size_t i = 0; i < builder.prototype.count; i++)
            vec_push(out, xstrdup(parameter_key(&builder, i)));
        return;
    }
    builder.draft = &builder.exit;
    struct operand operand;
    AUTO(error) struct error *err = term_evaluate(&builder, prefix->term, prefix, &operand);
    if (err || !operand.type)
        return;
    const struct ctype *type = operand_settle(&builder, operand).type;
    ctype_member_names(type->kind == CTYPE_POINTER ? ctype_target(type) : type, out);
}

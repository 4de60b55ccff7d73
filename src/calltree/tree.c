#include "calltree/tree.h"

struct node *tree_child(struct tree *tree, struct node *parent, struct routine *routine)
{
    if (parent->recent && parent->recent->routine == routine)
        return parent->recent;
    uint64_t key = (uint64_t)parent->id << 32 | routine->id;
    struct node *node = map_get(&tree->nodes, key);
    if (!node) {
        if (parent->depth == TREE_MAX_DEPTH || tree->nodes.len == TREE_MAX_NODES)
            return NULL;
        node = ARENA_NEW(&tree->arena, struct node, 1);
        *node = (struct node){routine, parent, .sibling = parent->child,
                              .id = (uint32_t)tree->nodes.len + 1, .depth = parent->depth + 1};
        parent->child = node;
        map_put(&tree->nodes, key, node);
    }
    return parent->recent = node;
}

void tree_take(void *context, const struct event *event, struct stack *stack,
               struct open_call *call)
{
    struct tree *tree = context;
    if (!call) {
        tree->inlined += event->kind == EVENT_INLINE;
        return;
    }
    struct open_call *caller = stack_caller(stack, call);
    if (event->kind == EVENT_ENTER) {
        struct node *parent = caller ? caller->data : &tree->root;
        if (parent)
            call->data = tree_child(tree, parent, routines_get(&tree->routines, call->definition));
    } else if (call->data) {
        struct node *node = call->data;
        tally_add(&node->tally, event, event->dur, call_self_time(call, event));
    } else {
        tree->shortened++;
        if (caller)
            caller->callees -= event->dur;
    }
}

int node_by_name(const struct node *one, const struct node *other)
{
    return strcmp(one->routine->name, other->routine->name)
               ?: strcmp(one->routine->module, other->routine->module);
}

int node_by_total(const struct node *one, const struct node *other)
{
    return vec_compare_u64(&other->tally.total, &one->tally.total) ?: node_by_name(one, other);
}

static int compare_children(const void *one, const void *other, void *order)
{
    return (*(node_order **)order)(*(struct node *const *)one, *(struct node *const *)other);
}

static void sort_children(struct node *node, node_order *order)
{
    VEC(struct node *) children = {0};
    for (struct node *child = node->child; child; child = child->sibling) {
        sort_children(child, order);
        vec_push(&children, child);
    }
    if (children.len)
        qsort_r(children.items, children.len, sizeof *children.items, compare_children, &order);
    node->child = NULL;
    while (children.len) {
        struct node *child = vec_pop(&children);
        child->sibling = node->child;
        node->child = child;
    }
    vec_free(&children);
}

void tree_finish(struct tree *tree, node_order *order)
{
    sort_children(&tree->root, order);
    for (const struct node *top = tree->root.child; top; top = top->sibling) {
        tree->root.tally.calls += top->tally.calls;
        tree->root.tally.total += top->tally.total;
    }
}

char *tree_warning(const struct tree *tree)
{
    SCOPED(buffer) struct buffer text = {0};
    if (tree->shortened)
        buffer_printf(&text,
                      "the paths of %lu calls are cut short, at the limit of %d levels or %d paths",
                      tree->shortened, TREE_MAX_DEPTH, TREE_MAX_NODES);
    if (tree->inlined)
        buffer_printf(&text, "%s" INLINED_NOTE, text.len ? "; " : "", tree->inlined);
    return text.len ? xstrdup(buffer_text(&text)) : NULL;
}

void tree_free(struct tree *tree)
{
    routines_free(&tree->routines);
    map_free(&tree->nodes);
    arena_free(&tree->arena);
}

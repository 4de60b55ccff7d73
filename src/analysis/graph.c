#include "analysis/graph.h"

#include "calltree/tree.h"
#include "formats/text/number.h"
#include "formats/text/show.h"

struct drawing {
    struct output *output;
    bool has_self;
    int calls_width;
    struct buffer lines; /* of the ancestors */
};

static void put_node(struct drawing *drawing, const struct node *node)
{
    struct buffer *out = &drawing->output->text;
    const struct tally *tally = &node->tally;
    buffer_printf(out, "%*lu", drawing->calls_width, tally->calls);
    show_duration(out, tally->total, DURATION_WIDTH + 2);
    if (drawing->has_self)
        show_duration(out, tally->self, DURATION_WIDTH + 2);
    buffer_add_text(out, "  ");
    size_t before = drawing->lines.len;
    buffer_add(out, drawing->lines.items, before);
    if (node->depth > 1) {
        buffer_add_text(out, node->sibling ? "|- " : "`- ");
        buffer_add_text(&drawing->lines, node->sibling ? "|  " : "   ");
    }
    routine_show(out, node->routine);
    tally_show_partial(out, tally, "  (", ")");
    buffer_add_byte(out, '\n');
    output_drain(drawing->output);
    for (const struct node *child = node->child; child; child = child->sibling)
        put_node(drawing, child);
    drawing->lines.len = before;
}

static uint64_t most_calls(const struct node *node)
{
    uint64_t most = node->tally.calls;
    for (const struct node *child = node->child; child; child = child->sibling) {
        uint64_t below = most_calls(child);
        most = below > most ? below : most;
    }
    return most;
}

static void draw(struct tree *tree, bool is_inverted, struct output *output)
{
    tree_finish(tree, node_by_total);
    int width = (int)number_width(most_calls(&tree->root));
    struct drawing drawing = {output, !is_inverted, .calls_width = width > 5 ? width : 5};
    AUTO_FREE char *warning = tree_warning(tree);
    if (warning)
        buffer_printf(&output->text, "Note: %s.\n", warning);
    buffer_printf(&output->text, "%*s  %*s  ", drawing.calls_width, "CALLS", DURATION_WIDTH,
                  "TOTAL");
    if (is_inverted)
        buffer_add_text(&output->text, "FUNCTION, THEN ITS CALLERS\n");
    else
        buffer_printf(&output->text, "%*s  FUNCTION\n", DURATION_WIDTH, "SELF");
    for (const struct node *top = tree->root.child; top; top = top->sibling)
        put_node(&drawing, top);
    buffer_free(&drawing.lines);
}

void graph_write(struct reading *reading, struct output *output)
{
    SCOPED(tree) struct tree tree = {0};
    reading_scan(reading, &(struct consumer){0, tree_take, &tree, NULL}, output);
    draw(&tree, false, output);
}

/* The tree stands on its head: a call's data is the node of its outermost caller. */
struct callers {
    struct tree tree;
    struct matcher matcher;
    struct map names; /* of frames, by hash */
    struct buffer scratch;
};

static const char wanted, unwanted; /* their addresses are a routine's data */

static struct routine *routine_of_frame(struct callers *callers, const struct frame *frame)
{
    callers->scratch.len = 0;
    show_frame(&callers->scratch, frame);
    uint64_t hash = map_hash(callers->scratch.items, callers->scratch.len);
    struct routine *routine = map_get(&callers->names, hash);
    if (!routine) {
        const char *name = arena_strdup(&callers->tree.arena, buffer_text(&callers->scratch));
        routine = routines_named(&callers->tree.routines, name, "");
        map_put(&callers->names, hash, routine);
    }
    return routine;
}

static struct node *climb(struct callers *callers, struct routine *routine,
                          const struct event *enter, const struct stack *stack)
{
    struct tree *tree = &callers->tree;
    struct node *node = tree_child(tree, &tree->root, routine);
    size_t count = enter->frame_count ?: stack->calls.len - 1;
    for (size_t i = 0; node && i < count; i++) {
        struct node *next = tree_child(
            tree, node,
            enter->frame_count
                ? routine_of_frame(callers, &enter->frames[i])
                : routines_get(&tree->routines, stack->calls.items[count - 1 - i].definition));
        if (!next) {
            tree->shortened++;
            break;
        }
        node = next;
    }
    return node;
}

static void callers_take(void *context, const struct event *event, struct stack *stack,
                         struct open_call *call)
{
    struct callers *callers = context;
    if (event->kind > EVENT_INLINE)
        return;
    const struct definition *definition = call ? call->definition : event->definition;
    struct routine *routine = routines_get(&callers->tree.routines, definition);
    if (!routine->data)
        routine->data =
            matcher_fits(&callers->matcher, routine->name, routine->module) ? &wanted : &unwanted;
    if (routine->data != &wanted)
        return;
    if (!call) {
        callers->tree.inlined++;
        return;
    }
    if (event->kind == EVENT_ENTER) {
        routine_enter(&callers->tree.routines, routine, stack);
        call->data = climb(callers, routine, event, stack);
        return;
    }
    uint64_t total = routine_exit(&callers->tree.routines, routine, stack) ? event->dur : 0;
    for (struct node *node = call->data; node && node->routine; node = node->parent)
        tally_add(&node->tally, event, total, 0);
}

void graph_write_callers(struct reading *reading, const struct pattern *pattern,
                         struct output *output)
{
    struct callers callers = {.matcher = reading_matcher(reading, pattern)};
    reading_scan(reading, &(struct consumer){0, callers_take, &callers, NULL}, output);
    draw(&callers.tree, true, output);
    tree_free(&callers.tree);
    map_free(&callers.names);
    buffer_free(&callers.scratch);
}

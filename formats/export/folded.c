/* Folded stacks, as flame graph tools take them: "main;work 1234", in nanoseconds of self time. */
#include "base/say.h"
#include "calltree/tree.h"
#include "formats/export/export.h"
#include "formats/text/number.h"

struct folded {
    struct tree tree; /* first, for tree_take */
    struct output *output;
    struct buffer path;
    uint64_t cut;
};

static struct error *begin(const struct export_job *job, void **state)
{
    struct folded *folded = *state = NEW(struct folded);
    folded->output = job->output;
    return NULL;
}

static void put_node(struct folded *folded, const struct node *node)
{
    struct buffer *path = &folded->path, *out = &folded->output->text;
    size_t before = path->len;
    routine_show(path, node->routine);
    for (size_t at = before; at < path->len; at++)
        if (path->items[at] == ';')
            path->items[at] = ':';
    if (node->tally.self || !node->child) {
        buffer_add(out, path->items, path->len);
        buffer_add_byte(out, ' ');
        number_put(out, node->tally.self);
        buffer_add_byte(out, '\n');
        output_drain(folded->output);
    }
    folded->cut += node->tally.cut;
    buffer_add_byte(path, ';');
    for (const struct node *child = node->child; child; child = child->sibling)
        put_node(folded, child);
    path->len = before;
}

static struct error *end(void *state)
{
    struct folded *folded = state;
    tree_finish(&folded->tree, node_by_name);
    for (const struct node *top = folded->tree.root.child; top; top = top->sibling)
        put_node(folded, top);
    AUTO_FREE char *warning = tree_warning(&folded->tree);
    if (warning)
        say("%s", warning);
    if (folded->cut)
        say("%lu of the calls were cut, and count for the time that was seen", folded->cut);
    tree_free(&folded->tree);
    buffer_free(&folded->path);
    free(folded);
    return NULL;
}

const struct exporter folded_exporter = {"folded", 0, false, begin, tree_take, end};

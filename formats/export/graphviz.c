/* Who calls whom, in the DOT language: a box for each function and an arrow for each caller. */
#include "base/say.h"
#include "calltree/routines.h"
#include "calltree/tally.h"
#include "formats/export/export.h"
#include "formats/text/show.h"

enum {
    MAX_LABEL_BYTES = 1024 /* dot refuses very long strings and very wide nodes */
};

struct arrow {
    uint64_t ends; /* the caller's id, then the callee's */
    uint64_t calls;
};

struct graphviz {
    struct output *output;
    struct routines routines;
    VEC(struct tally) tallies; /* by routine */
    VEC(struct arrow) arrows;
    uint64_t inlined;
    struct map arrow_numbers; /* from 1, by their ends */
};

static struct error *begin(const struct export_job *job, void **state)
{
    struct graphviz *graph = *state = NEW(struct graphviz);
    graph->output = job->output;
    return NULL;
}

static void count_arrow(struct graphviz *graph, uint64_t ends)
{
    size_t number = (uintptr_t)map_get(&graph->arrow_numbers, ends);
    if (!number) {
        vec_push(&graph->arrows, (struct arrow){ends, 0});
        number = graph->arrows.len;
        map_put(&graph->arrow_numbers, ends, (void *)number);
    }
    graph->arrows.items[number - 1].calls++;
}

static void take(void *state, const struct event *event, struct stack *stack,
                 struct open_call *call)
{
    struct graphviz *graph = state;
    graph->inlined += event->kind == EVENT_INLINE;
    if (!call)
        return;
    struct routine *routine = routines_get(&graph->routines, call->definition);
    if (event->kind == EVENT_EXIT) {
        bool is_outermost = routine_exit(&graph->routines, routine, stack);
        tally_add(&graph->tallies.items[routine->id], event, is_outermost ? event->dur : 0,
                  call_self_time(call, event));
        return;
    }
    if (routine->id == graph->tallies.len)
        vec_push(&graph->tallies, (struct tally){0});
    routine_enter(&graph->routines, routine, stack);
    const struct open_call *caller = stack_caller(stack, call);
    if (caller)
        count_arrow(graph, (uint64_t)routines_get(&graph->routines, caller->definition)->id << 32 |
                               routine->id);
}

/* In a label, a backslash starts an escape and an ampersand an entity. */
static void put_name(struct buffer *out, const struct routine *routine)
{
    SCOPED(buffer) struct buffer name = {0};
    routine_show(&name, routine);
    for (size_t at = 0; at < name.len; at++) {
        uint8_t byte = name.items[at];
        if (at >= MAX_LABEL_BYTES && (byte & 0xc0) != 0x80) {
            buffer_add_text(out, "...");
            break;
        }
        if (byte == '"' || byte == '\\')
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, byte);
        if (byte == '&')
            buffer_add_text(out, "amp;");
    }
}

static void put_box(struct buffer *out, const struct routine *routine, const struct tally *tally,
                    uint64_t most_self)
{
    buffer_printf(out, "    f%u [label=\"", routine->id);
    put_name(out, routine);
    buffer_printf(out, "\\n%lu call%s", tally->calls, tally->calls == 1 ? "" : "s");
    tally_show_partial(out, tally, " (", ")");
    buffer_add_text(out, "\\ntotal ");
    show_duration(out, tally->total, 0);
    buffer_add_text(out, ", self ");
    show_duration(out, tally->self, 0);
    unsigned heat = (unsigned)((unsigned __int128)tally->self * 160 / (most_self ?: 1));
    buffer_printf(out, "\", fillcolor=\"#ff%02x%02x\"];\n", 250 - heat * 2 / 3, 240 - heat);
}

static struct error *end(void *state)
{
    struct graphviz *graph = state;
    struct buffer *out = &graph->output->text;
    uint64_t most_self = 0;
    vec_foreach(tally, &graph->tallies)
        most_self = tally->self > most_self ? tally->self : most_self;
    buffer_add_text(
        out,
        "digraph calls {\n"
        "    rankdir=LR;\n"
        "    node [shape=box, style=\"filled,rounded\", fontname=\"sans-serif\", fontsize=11];\n"
        "    edge [fontname=\"sans-serif\", fontsize=10];\n");
    vec_foreach(routine, &graph->routines.all) {
        put_box(out, *routine, &graph->tallies.items[(*routine)->id], most_self);
        output_drain(graph->output);
    }
    vec_foreach(arrow, &graph->arrows) {
        buffer_printf(out, "    f%u -> f%u [label=\"%lu\"];\n", (uint32_t)(arrow->ends >> 32),
                      (uint32_t)arrow->ends, arrow->calls);
        output_drain(graph->output);
    }
    buffer_add_text(out, "}\n");
    if (graph->inlined)
        say(INLINED_NOTE, graph->inlined);
    routines_free(&graph->routines);
    vec_free(&graph->tallies);
    vec_free(&graph->arrows);
    map_free(&graph->arrow_numbers);
    free(graph);
    return NULL;
}

const struct exporter graphviz_exporter = {"graphviz", 0, false, begin, take, end};

/* The longest calls. Candidates gather until there are twice too many, and the worse half goes. */
#include "analysis/report.h"
#include "formats/json/event.h"
#include "formats/json/put.h"
#include "formats/text/show.h"

enum {
    CALLERS_SHOWN = 3
};

struct slow_call {
    struct event enter, exit;
    const struct definition *callers[CALLERS_SHOWN + 1]; /* the nearest first, then NULL */
    uint8_t values[];
};

struct slowest {
    uint64_t limit;
    struct matcher only;
    VEC(uint8_t) verdicts; /* by definition: 0 not yet asked, 1 no, 2 yes */
    VEC(struct slow_call *) calls;
    uint64_t least; /* that a call must last to be a candidate */
};

static int compare_calls(const void *one, const void *other)
{
    const struct slow_call *a = *(struct slow_call *const *)one,
                           *b = *(struct slow_call *const *)other;
    return vec_compare_u64(&b->exit.dur, &a->exit.dur)
               ?: vec_compare_u64(&a->enter.ts, &b->enter.ts);
}

static void prune(struct slowest *slowest)
{
    vec_sort(&slowest->calls, compare_calls);
    while (slowest->calls.len > slowest->limit)
        free(vec_pop(&slowest->calls));
    if (slowest->calls.len == slowest->limit)
        slowest->least = vec_last(&slowest->calls)->exit.dur + 1;
}

static bool is_wanted(struct slowest *slowest, const struct definition *definition)
{
    while (slowest->verdicts.len <= definition->id)
        vec_push(&slowest->verdicts, 0);
    uint8_t *verdict = &slowest->verdicts.items[definition->id];
    if (!*verdict)
        *verdict = 1 + matcher_fits(&slowest->only, definition->function, definition->module);
    return *verdict == 2;
}

static void take(void *context, const struct event *exit, struct stack *stack,
                 struct open_call *call)
{
    struct slowest *slowest = context;
    if (exit->kind != EVENT_EXIT || exit->dur < slowest->least ||
        !is_wanted(slowest, call->definition))
        return;
    struct bytes entry = stack_entry_values(stack, call);
    struct slow_call *slow = xcalloc(1, sizeof *slow + entry.len + exit->values.len);
    slow->enter = (struct event){EVENT_ENTER,
                                 .pid = call->pid,
                                 .tid = call->tid,
                                 .ts = call->ts,
                                 .definition = call->definition,
                                 .values = {slow->values, entry.len}};
    slow->exit = *exit;
    slow->exit.values.data = slow->values + entry.len;
    if (entry.len)
        memcpy(slow->values, entry.data, entry.len);
    if (exit->values.len)
        memcpy(slow->values + entry.len, exit->values.data, exit->values.len);
    for (size_t i = 0; i < COUNT(slow->callers) && (call = stack_caller(stack, call)); i++)
        slow->callers[i] = call->definition;
    vec_push(&slowest->calls, slow);
    if (slowest->calls.len >= 2 * slowest->limit)
        prune(slowest);
}

static void put_call(struct buffer *out, const struct slow_call *call)
{
    show_name(out, call->enter.definition->function);
    buffer_add_byte(out, '(');
    show_arguments(out, &call->enter);
    buffer_add_byte(out, ')');
    show_outcome(out, &call->exit, "", "");
    if (call->exit.how != EXIT_RETURN)
        buffer_add_text(out, call->exit.how == EXIT_CUT ? " /* cut */" : " /* unwound */");
}

static void put_callers(struct buffer *out, const struct slow_call *call)
{
    for (size_t i = 0; i < COUNT(call->callers) && call->callers[i]; i++) {
        buffer_add_text(out, i ? " < " : "");
        show_name(out, i < CALLERS_SHOWN ? call->callers[i]->function : "...");
    }
}

static void put_members(struct buffer *out, const struct slow_call *call)
{
    SCOPED(json_values) struct json_values values = {0};
    json_put_fields(&values, out, &call->enter, "args", "");
    json_put_fields(&values, out, &call->exit, "exit_args", "");
    json_put_remarks(&values, out, "");
}

static struct cell cell_from(struct table *table, enum cell_kind kind,
                             void (*put)(struct buffer *, const struct slow_call *),
                             const struct slow_call *call)
{
    SCOPED(buffer) struct buffer text = {0};
    put(&text, call);
    return cell_text(kind, text.len ? arena_strdup(&table->arena, buffer_text(&text)) : NULL);
}

void report_write_slowest(struct reading *reading, const struct report_options *options,
                          struct output *output)
{
    static const struct table_column columns[] = {
        {NULL, "fn", IN_DATA},
        {NULL, "module", IN_DATA},
        {"DURATION", "dur_ns", IN_ALL},
        {NULL, "ts", IN_DATA},
        {"ELAPSED", "elapsed_ns", IN_ALL},
        {NULL, "pid", IN_DATA},
        {"TID", "tid", IN_ALL},
        {NULL, "how", IN_DATA},
        {"CALLED FROM", "callers", IN_ALL | UNLESS_ZERO},
        {"CALL", "call", IN_TEXT | IN_CSV},
        {NULL, NULL, IN_JSON},
    };
    struct slowest slowest = {options->limit,
                              .only = reading_matcher(reading, options->grouping.only)};
    reading_scan(reading, &(struct consumer){NEED_VALUES | NEED_ENTRY_VALUES, take, &slowest, NULL},
                 output);
    prune(&slowest);

    SCOPED(table) struct table table = {columns, .column_count = COUNT(columns)};
    vec_foreach(each, &slowest.calls) {
        const struct event *enter = &(*each)->enter;
        table_add(&table, (struct cell[COUNT(columns)]){
                              cell_text(CELL_TEXT, enter->definition->function),
                              cell_text(CELL_TEXT, enter->definition->module),
                              cell_number(CELL_TIME, (*each)->exit.dur),
                              cell_number(CELL_COUNT, enter->ts),
                              cell_number(CELL_TIME, enter->ts > reading->start_ts
                                                         ? enter->ts - reading->start_ts
                                                         : 0),
                              cell_number(CELL_COUNT, (uint32_t)enter->pid),
                              cell_number(CELL_COUNT, (uint32_t)enter->tid),
                              cell_text(CELL_TEXT, json_exit_hows[(*each)->exit.how]),
                              cell_from(&table, CELL_TEXT, put_callers, *each),
                              cell_from(&table, CELL_TEXT, put_call, *each),
                              cell_from(&table, CELL_MEMBERS, put_members, *each),
                          });
        free(*each);
    }
    table_write(&table, options->format, output);
    vec_free(&slowest.calls);
    vec_free(&slowest.verdicts);
}

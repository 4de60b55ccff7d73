/* One object a line. */
#include "formats/export/export.h"
#include "formats/json/event.h"

struct json_export {
    struct output *output;
    struct json_values values;
};

static struct error *begin(const struct export_job *job, void **state)
{
    struct json_export *export = *state = NEW(struct json_export);
    export->output = job->output;
    return NULL;
}

static void take(void *state, const struct event *event, struct stack *stack UNUSED,
                 struct open_call *call UNUSED)
{
    struct json_export *export = state;
    json_open_event(&export->values, &export->output->text, event);
    if (event->kind == EVENT_THROTTLED)
        buffer_add_text(&export->output->text, ",\"estimated\":true");
    buffer_add_text(&export->output->text, "}\n");
    output_drain(export->output);
}

static struct error *end(void *state)
{
    struct json_export *export = state;
    json_values_free(&export->values);
    free(export);
    return NULL;
}

const struct exporter json_exporter = {"json", NEED_VALUES | NEED_TIME_ORDER, false, begin, take,
                                       end};

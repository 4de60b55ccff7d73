#include "session/hooks.h"

#include "base/say.h"
#include "capture/compile.h"
#include "model/ctl.h"
#include "spec/item.h"

enum {
    HOOK_CHANNEL = 0
};

static const struct {
    const char *symbol;
    unsigned actions;
} kinds[] = {
    {CTL_HOOK_START, ACTION_TRACE_ON},
    {CTL_HOOK_STOP, ACTION_TRACE_OFF},
    {CTL_HOOK_SESSION_START, ACTION_SESSION_START},
    {CTL_HOOK_SESSION_STOP, ACTION_SESSION_STOP},
    {CTL_HOOK_MARK, 0},
};

static struct error *mark_compile(const struct function *function, struct plan **out)
{
    AUTO(item) struct item *text = NULL;
    TRY(item_parse("arg1/s", &(size_t){0}, &text));
    struct plan_request request = {
        .function = function,
        .entry = {(const struct item *const[]){text}, 1},
        .string_size = CTL_MAX_MARK,
    };
    return plan_compile(&request, out);
}

static struct error *hook_add(struct hooks *hooks, struct engine *engine, struct image *image,
                              file_addr address, unsigned actions)
{
    struct hook hook = {.actions = actions};
    TRY(function_at(image, address, &hook.watch.pick.function));
    if (!actions)
        TRY(mark_compile(hook.watch.pick.function, &hook.watch.plan));
    vec_push(hooks, xmemdup(&hook, sizeof hook));
    watch_arm(&vec_last(hooks)->watch, engine, HOOK_CHANNEL);
    return NULL;
}

void hooks_add(struct hooks *hooks, struct engine *engine, struct image *image)
{
    for (size_t i = 0; i < COUNT(kinds); i++) {
        file_addr address = image_lookup(image, kinds[i].symbol);
        if (!address)
            return;
        say_error(error_wrap(hook_add(hooks, engine, image, address, kinds[i].actions),
                             "cannot follow libptracer-ctl in %s", image_name(image)));
    }
}

void hooks_free(struct hooks *hooks)
{
    vec_foreach(hook, hooks)
        watch_free(&(*hook)->watch);
    vec_free(hooks);
}

struct event hook_mark(const struct hook *hook, const struct event *hit)
{
    struct cursor cursor = cursor_over(hit->values);
    struct value text = value_read(&cursor, hook->watch.plan->entry.fields.items[0].type);
    const char *reason = value_reason(text.status);
    return (struct event){
        .kind = EVENT_MARK,
        .pid = hit->pid,
        .tid = hit->tid,
        .track = hit->track,
        .ts = hit->ts,
        .text = reason ? bytes_of_text(reason) : text.data,
    };
}

#include "session/watch_list.h"

#include "base/say.h"
#include "debuginfo/debug_file.h"
#include "session/caveats.h"

void watches_free(struct watches *watches)
{
    vec_foreach(watch, watches)
        watch_free(*watch);
    vec_free(watches);
}

void watch_list_free(struct watch_list *list)
{
    watches_free(&list->current);
    watches_free(&list->retired);
}

static void miss_say(struct watch_list *list, const struct watch *watch)
{
    const struct definition *definition = &watch->definition;
    list->missed_count++;
    if (list->missed_count <= WATCH_MISSES_SAID || watch->pick.is_named)
        say("cannot trace %s in %s: %s", definition->function, definition->module, watch->missed);
    else if (list->missed_count == WATCH_MISSES_SAID + 1)
        say("more functions cannot be traced; --status and 'ptracer info' list them all");
}

void watch_list_miss(struct watch_list *list, struct watch *watch, const char *reason)
{
    if (watch->missed)
        return;
    watch->missed = xstrdup(reason);
    miss_say(list, watch);
}

/* Says, once for each image, what would give it types. */
static void hint_at_debug_file(const struct watch *watch, struct targets *targets)
{
    const struct function *function = watch->pick.function;
    if (!watch->plan || !watch->plan->lacks_prototype || function->kind == FUNCTION_IMPORT)
        return;
    struct known_image *known = targets_find_image(targets, function->image);
    AUTO_FREE char *hint = known->was_hinted ? NULL : image_debug_hint(known->image);
    known->was_hinted = true;
    if (hint)
        say("%s", hint);
}

static struct watch *watch_replace(struct watch_list *list, const struct watch *old,
                                   struct pick *pick, const struct spec_set *spec,
                                   struct targets *targets)
{
    struct watch *watch = watch_new(pick, &spec->scalars.style, targets);
    watch->recording = list->recording;
    watch->hits = old ? old->hits : 0;
    if (watch->is_unusable)
        miss_say(list, watch);
    hint_at_debug_file(watch, targets);
    return watch;
}

void watch_list_update(struct watch_list *list, const struct spec_set *spec,
                       struct targets *targets, struct watches *added)
{
    SCOPED(map) struct map unclaimed = {0};
    vec_foreach(watch, &list->current)
        map_put(&unclaimed, (*watch)->pick.key, *watch);
    list->current.len = 0;
    list->actions = 0;

    struct caveats caveats = {0};
    SCOPED(picks) struct picks picks = {0};
    spec_set_pick(spec, targets, &picks);
    vec_foreach(pick, &picks) {
        struct watch *watch = map_get(&unclaimed, pick->key);
        if (watch && watch_is_current(watch, pick, &spec->scalars.style)) {
            map_remove(&unclaimed, pick->key);
        } else {
            bool is_new = !watch || !watch->pick.is_selected;
            watch = watch_replace(list, watch, pick, spec, targets);
            if (is_new && watch->pick.is_selected)
                caveats_add(&caveats, watch->pick.function, watch->pick.is_named);
            vec_push(added, watch);
        }
        vec_push(&list->current, watch);
        list->actions |= watch->policy.actions;
    }
    caveats_say(&caveats);
    map_foreach(entry, &unclaimed) {
        watch_disarm(entry->value, targets->engine);
        vec_push(&list->retired, entry->value);
    }
}

bool watch_list_selects(const struct watch_list *list)
{
    vec_foreach(watch, &list->current)
        if ((*watch)->pick.is_selected)
            return true;
    return false;
}

void watch_list_arm(struct watch_list *list, struct engine *engine, bool all, unsigned actions)
{
    vec_foreach(each, &list->current) {
        struct watch *watch = *each;
        if (all || watch->policy.actions & actions)
            watch_arm(watch, engine, list->channel);
        else
            watch_disarm(watch, engine);
    }
}

void watch_list_collect(struct watch_list *list, struct watches *out)
{
    size_t kept = 0;
    vec_foreach(watch, &list->retired) {
        if ((*watch)->engine_holds)
            list->retired.items[kept++] = *watch;
        else
            vec_push(out, *watch);
    }
    list->retired.len = kept;
}

/* What the engine reports, passed on to the bases. */
#include "base/clock.h"
#include "base/say.h"
#include "session/change.h"
#include "session/intake.h"
#include "session/notes.h"
#include "session/state.h"

/* A program that opens or ends a session may look at it next, but must outlive a stalled disk. */
#define CTL_PATIENCE SECOND

static void image_found(void *context, struct image *image, enum image_role role)
{
    struct tracer *tracer = context;
    targets_add_image(&tracer->targets, image, role);
    hooks_add(&tracer->hooks, tracer->targets.engine, image);
    if (!tracer->follows_images)
        return;
    vec_foreach(each, &tracer->recordings) {
        struct recording *recording = *each;
        if (recording->store)
            notes_write_image(recording->store, image);
        if (!spec_set_search(&recording->spec, &tracer->targets))
            continue;
        /* It is too late to refuse: what cannot apply is said, and recorded as unavailable. */
        for (struct error *err; (err = choices_check(&recording->spec, &tracer->targets));)
            say_error(err);
        recording_update(recording, false);
    }
}

static void hook_hit(struct tracer *tracer, const struct hook *hook, const struct event *event)
{
    if (!tracer->is_started || tracer->is_done)
        return;
    if (hook->actions) {
        struct recording *recording = tracer->recordings.items[0];
        recording_steer(recording, hook->actions, event->ts);
        if (hook->actions & ACTIONS_ROTATE)
            worker_wait(recording->archive.worker, clock_now() + CTL_PATIENCE);
        return;
    }
    struct event mark = hook_mark(hook, event);
    vec_foreach(recording, &tracer->recordings)
        recording_add(*recording, NULL, &mark);
}

static void note_rest(struct watch *watch, const struct event *event)
{
    watch->throttled_ns += event->dur;
    watch->recording->was_throttled = true;
}

static void hit(void *context, void *owner, struct event *event)
{
    struct tracer *tracer = context;
    struct watch *watch = owner;
    if (!watch->recording) {
        hook_hit(tracer, owner, event);
        return;
    }
    event->definition = event->kind == EVENT_LOST ? NULL : &watch->definition;
    watch->hits += event->kind == EVENT_ENTER || event->kind == EVENT_INLINE;
    if (event->kind == EVENT_THROTTLED)
        note_rest(watch, event);
    if (!(watch->policy.actions & ACTIONS_CONTROL) || event->kind > EVENT_INLINE)
        recording_add(watch->recording, &watch->policy, event);
    else if (tracer->is_started && !tracer->is_done)
        recording_add_steering(watch->recording, watch, event);
}

static void hit_series(void *context, void *owner, struct series *series)
{
    struct watch *watch = owner;
    series->model.definition = &watch->definition;
    while (series->count) {
        size_t count = recording_add_series(watch->recording, watch, series);
        watch->hits += count;
        for (int end = 0; !count && end < 2; end++) {
            struct event event = series_event(series, end);
            hit(context, owner, &event);
        }
        series_skip(series, count ? count : 1);
    }
}

static void missed(void *context, void *owner, const char *reason)
{
    (void)context;
    struct watch *watch = owner;
    struct recording *recording = watch->recording;
    if (!recording) {
        say("cannot follow libptracer-ctl at %s: %s", watch->pick.function->symbol, reason);
        return;
    }
    watch_list_miss(&recording->watches, watch, reason);
    if (recording->store)
        notes_write_watch(recording->store, watch);
}

static void warned(void *context, const char *text)
{
    struct tracer *tracer = context;
    if (targets_add_warning(&tracer->targets, text))
        say("%s", text);
    vec_foreach(each, &tracer->recordings) {
        struct recording *recording = *each;
        if (recording->store && recording->warning_count++ < MAX_WARNINGS)
            store_note_warning(recording->store, text);
    }
}

static void fell_back(void *context, void *owner, const char *reason)
{
    (void)context;
    struct watch *watch = owner;
    if (!watch->recording || watch->fallback)
        return;
    watch->definition.engine = "trap";
    watch->fallback = xstrdup(reason);
    if (watch->recording->store)
        notes_write_watch(watch->recording->store, watch);
}

static void slowed(void *context, void *owner, unsigned percent)
{
    const struct tracer *tracer = context;
    const struct watch *watch = owner;
    const char *remedy = !tracer->options.jumps  ? "try --engine=jump, "
                         : watch->fallback       ? "see in --status why it stops the thread, "
                         : watch->conditions.len ? ""
                                                 : "narrow it with a condition, ";
    if (watch->recording)
        say("tracing is slowing the target badly: an estimated %u%% of its time goes to probes, "
            "most to %s; %sleave it out with -U, or set --max-overhead",
            percent, watch->definition.function, remedy);
}

static void released(void *context, void *owner)
{
    (void)context;
    ((struct watch *)owner)->engine_holds--;
}

static void thread_named(void *context, pid_t pid, pid_t tid, const char *name)
{
    struct tracer *tracer = context;
    targets_name_thread(&tracer->targets, pid, tid, name);
    vec_foreach(recording, &tracer->recordings)
        if ((*recording)->store)
            store_note_thread((*recording)->store, pid, tid, name);
}

static void thread_ended(void *context, pid_t pid, pid_t tid)
{
    (void)pid;
    struct tracer *tracer = context;
    AUTO_FREE struct known_thread *thread = map_remove(&tracer->targets.threads, tid);
    vec_foreach(recording, &tracer->recordings)
        if (thread && (*recording)->ring)
            ring_add_thread((*recording)->ring, thread);
}

static bool signalled(void *context, pid_t pid, int number)
{
    struct tracer *tracer = context;
    if (number <= 0 || number >= NSIG || !tracer->is_started)
        return true;
    uint64_t now = clock_now();
    if (pid == tracer->targets.pids.items[0])
        tracer->signal_times[number] = now;
    bool is_ours = false;
    vec_foreach(recording, &tracer->recordings) {
        unsigned actions = (*recording)->signal_actions[number];
        is_ours |= actions != 0;
        if (actions && !tracer->is_done)
            recording_steer(*recording, actions, now);
    }
    return !is_ours;
}

struct engine_listener tracer_listener(struct tracer *tracer)
{
    return (struct engine_listener){
        .context = tracer,
        .image_found = image_found,
        .hit = hit,
        .hit_series = hit_series,
        .missed = missed,
        .warned = warned,
        .fell_back = fell_back,
        .slowed = slowed,
        .released = released,
        .thread_named = thread_named,
        .thread_ended = thread_ended,
        .signalled = signalled,
    };
}

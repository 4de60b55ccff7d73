#include "session/execute.h"

#include "base/clock.h"
#include "session/change.h"
#include "session/steering.h"

static struct error *pids_check(const struct tracer *tracer, const struct command *command)
{
    vec_foreach(pid, &command->pids)
        if (!tracer_holds(tracer, *pid))
            return error_new("the ptracer with pid %d does not trace %d", getpid(), *pid);
    return NULL;
}

/* These shape how the processes were taken hold of. Repeating what is in force does no harm. */
static struct error *first_options_check(const struct tracer *tracer, const struct command *command)
{
    const char *option = NULL;
    if (command->no_follow && !tracer->options.no_follow)
        option = "--no-follow";
    else if (command->no_inject && !tracer->options.no_inject)
        option = "--no-inject";
    else if (command->children && !tracer->has_children)
        option = "--children";
    else if (command->engine && (command->engine == CHOOSE_JUMP) != tracer->options.jumps)
        option = "--engine";
    else if (command->scheme && (command->scheme == CHOOSE_LOCKLESS) != tracer->options.lockless)
        option = "--scheme";
    else if (optional_or(command->buffer_size, tracer->options.ring_size) !=
             tracer->options.ring_size)
        option = "-b";
    if (option)
        return error_usage("%s cannot change while the ptracer with pid %d is attached; --detach "
                           "first",
                           option, getpid());
    return NULL;
}

bool command_creates_base(const struct command *command)
{
    return command_has_specs(command) || command->session == SESSION_START ||
           !command_needs_tracer(command);
}

/* A limit such as -D, typed at a prompt before any function, must not set all of them going. */
static bool asks_to_see_more(const struct command *command)
{
    vec_foreach(rule, &command->rules)
        if ((*rule)->actions & (ACTION_FILTER | ACTION_CALLER))
            return true;
    return command->auto_args || command->locations.len;
}

static struct error *change_check(struct recording *recording, const struct command *command,
                                  bool is_new, unsigned *actions)
{
    bool wants_default = is_new ? command_has_specs(command) : asks_to_see_more(command);
    if (command_changes_specs(command) || is_new)
        TRY(change_specs(recording, command, wants_default, command->pending));
    return change_prepare(recording, command, is_new, actions);
}

static struct error *change_or_rewind(struct tracer *tracer, struct recording *recording,
                                      const struct command *command, bool is_new, unsigned *actions)
{
    struct spec_mark mark = spec_set_mark(&recording->spec);
    size_t debug_dirs = tracer->images.debug_dirs.len;
    vec_foreach(directory, &command->debug_dirs)
        vec_push(&tracer->images.debug_dirs, xstrdup(*directory));
    struct error *err = change_check(recording, command, is_new, actions);
    if (!err)
        return NULL;
    spec_set_rewind(&recording->spec, &mark);
    while (tracer->images.debug_dirs.len > debug_dirs)
        free(vec_pop(&tracer->images.debug_dirs));
    return err;
}

static struct error *change_commit(struct tracer *tracer, struct recording *recording,
                                   const struct command *command, bool is_new, unsigned actions)
{
    bool was_active = recording_is_active(recording), was_open = recording_is_open(recording);
    if (command->max_overhead.given)
        engine_set_max_overhead(tracer->targets.engine, command->max_overhead.value);
    change_apply(recording, command, is_new, actions);
    tracer_arm(tracer);
    if (!was_active)
        recording_align(recording, !was_open, clock_now());
    return TAKE(recording->failure);
}

static struct error *base_add(struct tracer *tracer, const char *base,
                              const struct command *command, struct recording **out)
{
    if (!command_creates_base(command))
        return error_new("the ptracer with pid %d has no sessions under %s; --status lists them",
                         getpid(), base);
    if (tracer->recordings.len >= MAX_BASES)
        return error_new("one ptracer is limited to %d bases; use one of them again", MAX_BASES);

    unsigned channel = (unsigned)tracer->recordings.len + 1;
    struct recording *recording =
        recording_new(xstrdup(base), channel, &tracer->targets, tracer->bell);
    if (!command_has_specs(command))
        spec_set_copy(&recording->spec, &tracer->recordings.items[0]->spec);
    unsigned actions;
    struct error *err = change_or_rewind(tracer, recording, command, true, &actions);
    if (err) {
        recording_free(recording);
        return err;
    }
    vec_push(&tracer->recordings, recording);
    *out = recording;
    return change_commit(tracer, recording, command, true, actions);
}

struct error *tracer_execute(struct tracer *tracer, const struct command *command, const char *base,
                             struct recording **out)
{
    if (tracer_is_done(tracer))
        return error_new("the ptracer with pid %d is ending", getpid());
    tracer_catch_up(tracer);
    TRY(pids_check(tracer, command));
    TRY(first_options_check(tracer, command));
    *out = tracer_find_recording(tracer, base);
    if (!*out) {
        TRY(base_add(tracer, base, command, out));
    } else {
        unsigned actions;
        TRY(change_or_rewind(tracer, *out, command, false, &actions));
        TRY(change_commit(tracer, *out, command, false, actions));
    }
    if (command->detach)
        tracer_end_sessions(tracer);
    return NULL;
}

/* The first command: from nothing to armed probes. */
#include "base/clock.h"
#include "base/say.h"
#include "formats/store/folder.h"
#include "session/change.h"
#include "session/foresight.h"
#include "session/state.h"
#include "session/steering.h"
#include "tracee/launch.h"

#include <sys/eventfd.h>

#define DEFAULT_BASE "ptracer.data"

static struct error *engine_options_check(const struct command *command)
{
    if (command->engine != CHOOSE_JUMP && (command->scheme || command->buffer_size.given))
        return error_usage("--scheme and -b are for the jump engine's buffers; add --engine=jump");
    if (optional_or(command->buffer_size, 0) > ENGINE_MAX_RING_SIZE)
        return error_usage("-b is the size of each thread's buffer, and can be at most 1G");
    return NULL;
}

/* The named processes, and then their descendants. */
static pid_list family_of(const struct tracer *tracer)
{
    pid_list family = {0};
    vec_foreach(pid, &tracer->targets.pids)
        vec_push(&family, *pid);
    pids_add_descendants(&family);
    return family;
}

/*
 * Calls `step` on each descendant that is not traced yet. One that cannot be traced is no reason
 * to give up on the rest. Returns how many it went well for.
 */
static size_t children_visit(struct tracer *tracer, struct error *step(struct engine *, pid_t),
                             pid_list *refused)
{
    pid_list family = family_of(tracer);
    size_t count = 0;
    for (size_t i = tracer->targets.pids.len; i < family.len; i++) {
        pid_t pid = family.items[i];
        if (tracer_holds(tracer, pid) || pids_include(refused, pid))
            continue;
        AUTO(error) struct error *err = step(tracer->targets.engine, pid);
        count += !err;
        if (err)
            vec_push(refused, pid);
        if (err && step == engine_attach && pid_is_at_large(pid))
            say("%s", err->message);
    }
    vec_free(&family);
    return count;
}

/* A server's work is often all done by children that it made long ago. */
static void children_mention(const struct tracer *tracer)
{
    pid_list family = family_of(tracer);
    size_t count = 0;
    for (size_t i = tracer->targets.pids.len; i < family.len; i++)
        count += pid_is_at_large(family.items[i]);
    vec_free(&family);
    if (count)
        say("%s has %zu %s that %s not traced; --children takes %s in too", tracer->targets.title,
            count, count == 1 ? "descendant" : "descendants", count == 1 ? "is" : "are",
            count == 1 ? "it" : "them");
}

static struct error *survey(struct tracer *tracer, const struct command *command)
{
    vec_foreach(pid, &tracer->targets.pids)
        TRY(engine_survey(tracer->targets.engine, *pid));
    pid_list refused = {0};
    if (command->children)
        children_visit(tracer, engine_survey, &refused);
    vec_free(&refused);
    if (command_wants_debug_information(command))
        foresee_downloads(&tracer->targets, command);

    struct recording *recording = tracer->recordings.items[0];
    TRY(change_specs(recording, command, command_has_specs(command), command->pending));
    recording_update(recording, false);
    if (!command->children && !command->no_follow)
        children_mention(tracer);
    return NULL;
}

struct error *tracer_new(const struct command *command, struct launch *launch, struct tracer **out)
{
    TRY(engine_options_check(command));
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return error_errno("cannot wait for the disk");
    AUTO(tracer) struct tracer *tracer = NEW(struct tracer);
    struct targets *targets = &tracer->targets;
    tracer->launch = launch;
    tracer->end_at = NEVER;
    tracer->has_children = command->children;
    tracer->bell = bell;
    tracer->forerunner = worker_new(bell);
    vec_foreach(directory, &command->debug_dirs)
        vec_push(&tracer->images.debug_dirs, xstrdup(*directory));
    if (launch)
        vec_push(&targets->pids, launch_pid(launch));
    vec_foreach(pid, &command->pids)
        if (!pids_include(&targets->pids, *pid))
            vec_push(&targets->pids, *pid);
    targets_describe(targets, command->program);

    char *base = base_resolve(command->base ? command->base : DEFAULT_BASE);
    vec_push(&tracer->recordings, recording_new(base, 1, targets, bell));
    tracer->options = (struct engine_options){
        .no_follow = command->no_follow,
        .no_inject = command->no_inject,
        .jumps = command->engine == CHOOSE_JUMP,
        .lockless = command->scheme == CHOOSE_LOCKLESS,
        .ring_size = optional_or(command->buffer_size, 0),
        .images = &tracer->images,
    };
    targets->has_jumps = tracer->options.jumps;
    struct engine_listener listener = tracer_listener(tracer);
    targets->engine = engine_new(&tracer->options, &listener);

    if (!launch)
        TRY(survey(tracer, command));
    else if (command_wants_debug_information(command))
        program_fetch_debug(command->program[0], &tracer->images);
    *out = TAKE(tracer);
    return NULL;
}

/* A child can be born between the search and the attach to its parent, so it searches again. */
static struct error *attach(struct tracer *tracer)
{
    vec_foreach(pid, &tracer->targets.pids)
        if (!tracer_holds(tracer, *pid))
            TRY(engine_attach(tracer->targets.engine, *pid));
    pid_list refused = {0};
    while (tracer->has_children && children_visit(tracer, engine_attach, &refused) &&
           !tracer->options.no_follow)
        continue;
    vec_free(&refused);
    return NULL;
}

/* A program that is refused has run none of its code, and must not start now. */
static struct error *launch(struct tracer *tracer, const struct command *command)
{
    struct engine *engine = tracer->targets.engine;
    TRY(engine_launch(engine, tracer->launch));
    if (!engine_process_count(engine))
        return NULL;
    struct error *err = change_specs(tracer->recordings.items[0], command, true, true);
    if (err)
        kill(launch_pid(tracer->launch), SIGKILL);
    return err;
}

/* No target is held yet, and a launched one has run none of its code. */
static struct error *first_session_await(struct tracer *tracer, struct recording *recording)
{
    worker_wait(recording->archive.worker, NEVER);
    struct error *err =
        error_first(TAKE(recording->failure), archive_take_mishaps(&recording->archive).placing);
    if (err && tracer->launch)
        kill(launch_pid(tracer->launch), SIGKILL);
    return err;
}

static struct error *take_hold(struct tracer *tracer, const struct command *command)
{
    struct recording *recording = tracer->recordings.items[0];
    unsigned actions;
    TRY(change_prepare(recording, command, true, &actions));
    /* Even a base that will be written only later is tried now, while the user is there to hear. */
    TRY(folder_try(recording->archive.base));
    if (tracer->launch) {
        TRY(launch(tracer, command));
        if (!engine_process_count(tracer->targets.engine))
            return NULL;
    }
    change_apply(recording, command, true, actions);
    TRY(first_session_await(tracer, recording));
    tracer->follows_images = true;
    if (!tracer->launch)
        TRY(attach(tracer));
    tracer_arm(tracer);
    tracer->is_started = true;
    return NULL;
}

struct error *tracer_start(struct tracer *tracer, const struct command *command)
{
    struct recording *recording = tracer->recordings.items[0];
    struct error *err = take_hold(tracer, command);
    if (!tracer->is_started) {
        tracer->is_done = true;
        recording_discard(recording);
        return err;
    }
    uint64_t now = clock_now();
    recording_align(recording, true, now);
    engine_set_max_overhead(tracer->targets.engine, optional_or(command->max_overhead, 0));

    /* From a client these end a session, but here they end the tracer. */
    recording->count_finishes = recording->quota.is_set;
    recording->end_at = NEVER;
    recording->duration = 0;
    if (optional_or(command->duration, 0))
        tracer->end_at = now + command->duration.value;
    return NULL;
}

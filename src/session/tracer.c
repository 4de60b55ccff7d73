/* The tracer at work, and its end. */
#include "base/clock.h"
#include "base/say.h"
#include "session/state.h"
#include "session/summary.h"

void tracer_arm(struct tracer *tracer)
{
    bool is_viewed = false;
    vec_foreach(each, &tracer->recordings) {
        struct recording *recording = *each;
        if (recording->needs_arming)
            recording_arm(recording);
        /* Two bases can record the same call, and one view cannot nest both. */
        bool records = recording_is_open(recording) && !recording->is_paused;
        recording->viewer = records && !is_viewed ? tracer->viewer : (struct viewer){0};
        is_viewed |= records;
    }
    engine_commit(tracer->targets.engine);
}

void tracer_set_viewer(struct tracer *tracer, struct viewer viewer)
{
    tracer->viewer = viewer;
}

static void fail(struct tracer *tracer, struct error *err, bool is_fatal)
{
    if (!err)
        return;
    say_error(err);
    tracer->has_failed = true;
    tracer->is_done |= is_fatal;
}

static bool has_open_session(const struct tracer *tracer)
{
    vec_foreach(recording, &tracer->recordings)
        if (recording_is_open(*recording))
            return true;
    return false;
}

/* A failure to write ends the tracer only if no session is left to go on with. */
static void tend(struct tracer *tracer)
{
    uint64_t now = clock_now();
    vec_foreach(recording, &tracer->recordings) {
        recording_tend(*recording, now);
        fail(tracer, TAKE((*recording)->failure), !has_open_session(tracer));
        tracer->is_done |= (*recording)->is_finished;
    }
    /* While jobs are queued, one of them may be waiting to take the failure to a client. */
    if (worker_is_idle(tracer->worker))
        fail(tracer, worker_take_failure(tracer->worker), false);
    tracer->is_done |= now >= tracer->end_at;
}

void tracer_run(struct tracer *tracer, int wake_fd, uint64_t deadline)
{
    tracer_arm(tracer);
    if (tracer_is_done(tracer))
        return;
    deadline = tracer->end_at < deadline ? tracer->end_at : deadline;
    vec_foreach(recording, &tracer->recordings) {
        uint64_t due = recording_deadline(*recording);
        deadline = due < deadline ? due : deadline;
    }
    engine_run(tracer->targets.engine, wake_fd, deadline);
    tend(tracer);
}

/* With its deadline past, the engine reports what has been logged and serves no stop. */
void tracer_catch_up(struct tracer *tracer)
{
    engine_run(tracer->targets.engine, -1, 0);
}

bool tracer_is_done(const struct tracer *tracer)
{
    return tracer->is_done || !engine_process_count(tracer->targets.engine);
}

struct waiter {
    struct worker *worker;
    written_callback *callback;
    void *context;
};

static struct error *waiter_job(void *context)
{
    AUTO_FREE struct waiter *waiter = context;
    waiter->callback(waiter->context, worker_take_failure(waiter->worker));
    return NULL;
}

void tracer_when_written(struct tracer *tracer, written_callback *callback, void *context)
{
    struct waiter waiter = {tracer->worker, callback, context};
    worker_add(tracer->worker, waiter_job, xmemdup(&waiter, sizeof waiter));
}

void tracer_end_sessions(struct tracer *tracer)
{
    tracer->is_done = true;
    engine_refresh_names(tracer->targets.engine);
    uint64_t now = clock_now();
    vec_foreach(recording, &tracer->recordings)
        recording_steer(*recording, ACTION_SESSION_STOP, now);
}

bool tracer_finish(struct tracer *tracer, enum summary summary)
{
    if (!tracer_is_done(tracer))
        tracer_catch_up(tracer);
    tracer_end_sessions(tracer);
    fail(tracer, engine_detach(tracer->targets.engine), true);
    worker_wait(tracer->worker);
    fail(tracer, worker_take_failure(tracer->worker), true);

    vec_foreach(recording, &tracer->recordings) {
        if (!tracer->is_started)
            break;
        summary_say_gaps(*recording);
        summary_say_written(*recording, tracer->has_failed ? SUMMARY_NONE : summary);
    }
    return !tracer->has_failed;
}

void tracer_free(struct tracer *tracer)
{
    tracer->is_done = true;
    worker_free(tracer->worker);
    if (tracer->targets.engine)
        engine_free(tracer->targets.engine);
    /* A later base can borrow the first one's files of types. */
    while (tracer->recordings.len)
        recording_free(vec_pop(&tracer->recordings));
    vec_free(&tracer->recordings);
    hooks_free(&tracer->hooks);
    targets_free(&tracer->targets);
    vec_foreach(directory, &tracer->images.debug_dirs)
        free(*directory);
    vec_free(&tracer->images.debug_dirs);
    free(tracer);
}

bool tracer_holds(const struct tracer *tracer, pid_t pid)
{
    return engine_holds(tracer->targets.engine, pid);
}

bool tracer_sees_stopped(const struct tracer *tracer, pid_t pid)
{
    return engine_is_stopped(tracer->targets.engine, pid);
}

uint64_t tracer_last_signal(const struct tracer *tracer, int number)
{
    return tracer->signal_times[number];
}

/* The tracer at work, and its end. */
#include "base/clock.h"
#include "base/say.h"
#include "session/state.h"
#include "session/steering.h"
#include "session/summary.h"

#include <sys/eventfd.h>

/* How often orders are looked at that nothing else wakes. */
#define ORDER_TICK (100 * MILLISECOND)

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

struct recording *tracer_find_recording(const struct tracer *tracer, const char *base)
{
    vec_foreach(recording, &tracer->recordings)
        if (strcmp((*recording)->archive.base, base) == 0)
            return *recording;
    return NULL;
}

/* A failure to write ends the tracer only if no session is left to go on with. */
void tracer_tell_mishaps(struct tracer *tracer)
{
    vec_foreach(each, &tracer->recordings) {
        struct recording *recording = *each;
        if (recording->awaiting)
            continue;
        struct mishaps mishaps = recording_take_mishaps(recording);
        fail(tracer, error_first(TAKE(recording->failure), mishaps.placing),
             !has_open_session(tracer));
        fail(tracer, mishaps.closing, false);
    }
}

static void tend(struct tracer *tracer)
{
    uint64_t now = clock_now();
    vec_foreach(recording, &tracer->recordings) {
        recording_tend(*recording, now);
        tracer->is_done |= (*recording)->is_finished;
    }
    tracer_tell_mishaps(tracer);
    tracer->is_done |= now >= tracer->end_at;
}

void tracer_run(struct tracer *tracer, int wake_fd, uint64_t deadline)
{
    tracer_arm(tracer);
    if (tracer_is_done(tracer))
        return;
    deadline = clock_earlier(deadline, tracer->end_at);
    if (tracer->order_count)
        deadline = clock_earlier(deadline, clock_now() + ORDER_TICK);
    vec_foreach(recording, &tracer->recordings)
        deadline = clock_earlier(deadline, recording_deadline(*recording));
    engine_run(tracer->targets.engine, wake_fd, deadline);
    eventfd_read(tracer->bell, &(eventfd_t){0});
    tend(tracer);
}

int tracer_wake_fd(const struct tracer *tracer)
{
    return tracer->bell;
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

void tracer_end_sessions(struct tracer *tracer)
{
    tracer->is_done = true;
    uint64_t now = clock_now();
    vec_foreach(recording, &tracer->recordings)
        recording_steer(*recording, ACTION_SESSION_STOP, now);
}

void tracer_detach(struct tracer *tracer)
{
    if (!tracer_is_done(tracer))
        tracer_catch_up(tracer);
    tracer_end_sessions(tracer);
    fail(tracer, engine_detach(tracer->targets.engine), true);
}

void tracer_await_disk(struct tracer *tracer)
{
    worker_wait(tracer->forerunner, NEVER);
    vec_foreach(recording, &tracer->recordings)
        worker_wait((*recording)->archive.worker, NEVER);
}

bool tracer_finish(struct tracer *tracer, enum summary summary)
{
    tracer_await_disk(tracer);
    tracer_tell_mishaps(tracer);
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
    tracer_await_disk(tracer);
    worker_free(tracer->forerunner);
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
    close(tracer->bell);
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

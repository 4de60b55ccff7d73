#include "engine/engine.h"

#include "base/say.h"
#include "capture/capture.h"
#include "engine/calls.h"
#include "engine/chores.h"
#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/leave.h"
#include "engine/probes.h"
#include "engine/shelf.h"

struct engine *engine_new(const struct engine_options *options,
                          const struct engine_listener *listener)
{
    struct engine *engine = NEW(struct engine);
    *engine = (struct engine){
        .options = *options, .listener = *listener, .capture = capture_new(), .swept = true};
    return engine;
}

struct error *engine_detach(struct engine *engine)
{
    struct error *err = NULL;
    engine->detaching = true;
    engine->yielded = false;
    vec_foreach(space, &engine->spaces) {
        jump_fall_silent(*space);
        vec_foreach(process, &(*space)->processes)
            calls_end_all(*process, NULL, EXIT_CUT);
    }
    for (size_t i = 0; i < engine->spaces.len; i++)
        err = error_first(err, space_leave(engine->spaces.items[i]));
    family_release_orphans(engine, UINT64_MAX);
    spaces_collect(engine);
    probes_settle(engine);
    if (engine->watchdog)
        watchdog_free(TAKE(engine->watchdog));
    return err;
}

void engine_free(struct engine *engine)
{
    say_error(engine_detach(engine));
    probes_free(engine);
    jump_engine_free(engine);
    budget_free(&engine->budget);
    capture_free(engine->capture);
    shelf_free(engine);
    buffer_free(&engine->saved);
    map_free(&engine->threads);
    map_free(&engine->parked);
    vec_free(&engine->spaces);
    free(engine);
}

void engine_warn(const struct engine *engine, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    engine->listener.warned(engine->listener.context, text);
}

size_t engine_process_count(const struct engine *engine)
{
    return engine->process_count;
}

bool engine_holds(const struct engine *engine, pid_t pid)
{
    return process_find(engine, pid);
}

bool engine_is_stopped(const struct engine *engine, pid_t pid)
{
    const struct process *process = process_find(engine, pid);
    if (!process)
        return false;
    vec_foreach(thread, &process->space->threads)
        if ((*thread)->process == process && !(*thread)->job_stopped)
            return false;
    return true;
}

bool engine_has_loaded(const struct engine *engine, const struct image *image)
{
    vec_foreach(space, &engine->spaces)
        vec_foreach(module, &(*space)->layout.modules)
            if (module->image == image)
                return true;
    return false;
}

void engine_take_stock(struct engine *engine)
{
    vec_foreach(space, &engine->spaces)
        sites_check(*space);
    map_foreach(entry, &engine->threads)
        if (((struct thread *)entry->value)->named)
            thread_report_name(entry->value);
}

void engine_drop_calls(struct engine *engine, unsigned channel)
{
    vec_foreach(space, &engine->spaces)
        vec_foreach(process, &(*space)->processes)
            calls_drop_channel(*process, channel);
    probes_settle(engine);
}

void engine_commit(struct engine *engine)
{
    chores_settle(engine);
}

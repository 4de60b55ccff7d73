#include "cli/run.h"

#include "base/say.h"
#include "cli/service.h"
#include "cli/streams.h"
#include "tracee/launch.h"

static void armed(void *streams)
{
    streams_let_go(streams, false);
}

int run_command(const struct command *command)
{
    SCOPED(streams) struct streams streams = {0};
    streams_find(&streams);
    AUTO(launch) struct launch *launch = NULL;
    struct signals signals;
    struct error *err = launch_prepare(command->program, &launch);
    if (!err)
        err = signals_open(launch_pid(launch), false, &signals);
    if (err)
        return status_of_error(err);

    struct service_options options = {command, launch, &signals, .armed = armed, &streams};
    struct service_outcome outcome = service_run(&options);
    if (outcome.was_armed) {
        signals_await_program(&signals);
        outcome.status = launch_wait(launch);
    }
    signals_close(&signals);
    return outcome.status;
}

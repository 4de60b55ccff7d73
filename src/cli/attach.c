#include "cli/attach.h"

#include "base/say.h"
#include "base/text.h"
#include "cli/repl.h"
#include "cli/service.h"
#include "cli/streams.h"
#include "control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

struct attachment {
    const struct command *command;
    struct streams streams;
    VEC(int) claims;
    int armed_fd; /* --background: tells the waiting parent; else -1 */

    bool wants_prompt, has_prompt_thread;
    pthread_t prompt_thread;
    int prompt_status;
};

static void claims_release(struct attachment *attachment)
{
    while (attachment->claims.len)
        close(vec_pop(&attachment->claims));
}

static void attachment_free(struct attachment *attachment)
{
    claims_release(attachment);
    vec_free(&attachment->claims);
    streams_free(&attachment->streams);
}

/* Beside specs, --session=stop and --trace=off say how a new tracer begins. */
static bool may_attach(const struct command *command)
{
    if (!command_needs_tracer(command))
        return true;
    return (command_has_specs(command) || command->interactive) && !command->status &&
           !command->detach && !command->snapshot && !command->watch &&
           command->session != SESSION_ROTATE;
}

static bool asks_a_tracer_nothing(const struct command *command)
{
    static const char *const idle[] = {"--pid=", "--quiet", "--interactive", "--background"};
    vec_foreach(word, &command->words) {
        bool is_idle = false;
        for (size_t i = 0; i < COUNT(idle); i++)
            is_idle |= text_starts_with(*word, idle[i]);
        if (!is_idle)
            return false;
    }
    return true;
}

static struct error *prompt_decide(struct attachment *attachment, bool has_nothing_to_do)
{
    const struct command *command = attachment->command;
    attachment->wants_prompt = command->interactive || has_nothing_to_do;
    if (has_nothing_to_do && !command->interactive &&
        (command->background || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)))
        return error_usage("nothing to do with %d: choose functions with -P, -A or -a, or open the "
                           "prompt with -i",
                           command->pids.items[0]);
    return NULL;
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

/*
 * `*out` is the tracer of the processes, or NULL if none has one. They are claimed in order, so
 * that two ptracers with lists that overlap cannot wait for each other.
 */
static struct error *tracer_find(struct attachment *attachment, struct client **out)
{
    const struct command *command = attachment->command;
    size_t count = command->pids.len;
    AUTO_FREE pid_t *pids = xmemdup(command->pids.items, count * sizeof *pids);
    qsort(pids, count, sizeof *pids, compare_pids);
    for (size_t i = 0; i < count && !*out; i++) {
        int claim = -1;
        if (i > 0 && pids[i] == pids[i - 1])
            continue;
        TRY(may_attach(command) ? client_connect_or_claim(pids[i], out, &claim)
                                : client_connect(pids[i], out));
        if (claim >= 0)
            vec_push(&attachment->claims, claim);
    }
    return NULL;
}

static int client_command(struct attachment *attachment, struct client *client)
{
    const struct command *command = attachment->command;
    claims_release(attachment);
    bool has_nothing_to_do = asks_a_tracer_nothing(command);
    int status = status_of_error(prompt_decide(attachment, has_nothing_to_do));
    if (!status && !has_nothing_to_do)
        status = client_run(client, command);
    if (!status && attachment->wants_prompt)
        status = repl_run(command, false);
    return status;
}

static void *prompt_thread(void *context)
{
    struct attachment *attachment = context;
    attachment->prompt_status = repl_run(attachment->command, true);
    return NULL;
}

static void prompt_start(struct attachment *attachment)
{
    errno = pthread_create(&attachment->prompt_thread, NULL, prompt_thread, attachment);
    attachment->has_prompt_thread = !errno;
    if (errno) {
        attachment->prompt_status = status_of_error(error_errno("cannot open the prompt"));
        kill(getpid(), SIGTERM);
    }
}

static void armed(void *context)
{
    struct attachment *attachment = context;
    claims_release(attachment);
    if (attachment->wants_prompt)
        prompt_start(attachment);
    if (attachment->armed_fd < 0)
        return;
    streams_let_go(&attachment->streams, true);
    /* If the parent has been killed, nobody knows of this tracer. */
    if (write(attachment->armed_fd, "", 1) != 1)
        kill(getpid(), SIGTERM);
    close(TAKE_FD(attachment->armed_fd));
}

static int trace(struct attachment *attachment)
{
    struct signals signals;
    struct error *err = signals_open(0, attachment->wants_prompt, &signals);
    if (err)
        return status_of_error(err);
    struct service_options options = {
        .command = attachment->command,
        .signals = &signals,
        .has_prompt = attachment->wants_prompt,
        .armed = armed,
        .context = attachment,
    };
    int status = service_run(&options).status;
    if (attachment->has_prompt_thread)
        pthread_join(attachment->prompt_thread, NULL);
    signals_close(&signals);
    return status ? status : attachment->prompt_status;
}

/* The tracer has said why, unless it was killed. */
static int failure_await(pid_t tracer)
{
    int status;
    if (waitpid(tracer, &status, 0) == tracer && WIFEXITED(status) && WEXITSTATUS(status))
        return WEXITSTATUS(status);
    return status_of_error(error_new("the tracer died before its probes were armed"));
}

static int trace_in_background(struct attachment *attachment)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return status_of_error(error_errno("cannot go into the background"));
    AUTO_FD int reading = ends[0];
    AUTO_FD int writing = ends[1];
    signal(SIGCHLD, SIG_DFL);
    pid_t tracer = fork();
    if (tracer < 0)
        return status_of_error(error_errno("cannot go into the background"));
    if (tracer == 0) {
        close(TAKE_FD(reading));
        attachment->armed_fd = TAKE_FD(writing);
        setsid();
        return trace(attachment);
    }
    close(TAKE_FD(writing));
    claims_release(attachment);
    return read(reading, &(char){0}, 1) == 1 ? 0 : failure_await(tracer);
}

static struct error *no_tracer(pid_t pid)
{
    if (kill(pid, 0) != 0 && errno == ESRCH)
        return error_new("no such process: %d", pid);
    return error_new(
        "no ptracer traces %d; attach one with: ptracer -p %d -P FUNCTION --background", pid, pid);
}

int attach_command(const struct command *command)
{
    SCOPED(attachment) struct attachment attachment = {.command = command, .armed_fd = -1};
    streams_find(&attachment.streams);
    AUTO(client) struct client *client = NULL;
    struct error *err = tracer_find(&attachment, &client);
    if (!err && client)
        return client_command(&attachment, client);
    if (!err && !may_attach(command))
        err = no_tracer(command->pids.items[0]);
    if (!err)
        err = prompt_decide(&attachment, !command_has_specs(command));
    if (err)
        return status_of_error(err);
    return command->background ? trace_in_background(&attachment) : trace(&attachment);
}

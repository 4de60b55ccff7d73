#include "control/client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/say.h"
#include "base/text.h"
#include "control/message.h"
#include "control/options.h"
#include "control/rendezvous.h"
#include "control/words.h"
#include "formats/text/view.h"

#include <errno.h>
#include <poll.h>

#define GREETING_PATIENCE (30 * SECOND)

enum {
    CHECK_INTERVAL_MS = 500,
    READ_STEP = 64 << 10,
};

struct client {
    int fd;
    pid_t tracer;
    uint64_t deadline; /* until the greeting has come; then 0 */
    bool told_of_stop;
};

/* A command can take any time, so only a tracer that has not been sent one is given up on. */
static struct error *client_wait(struct client *client, short events)
{
    while (poll(&(struct pollfd){.fd = client->fd, .events = events}, 1, CHECK_INTERVAL_MS) <= 0) {
        bool is_stopped = rendezvous_is_stopped(client->tracer);
        if (client->deadline && is_stopped)
            return error_new("it is stopped; kill -CONT %d resumes it", client->tracer);
        if (client->deadline && clock_now() > client->deadline)
            return error_new("it does not answer");
        if (is_stopped && !client->told_of_stop)
            say("waiting for the tracer, which is stopped; kill -CONT %d resumes it",
                client->tracer);
        client->told_of_stop = is_stopped;
    }
    return NULL;
}

static struct error *hung_up(void)
{
    return error_numbered(EPIPE, "it ended before it answered");
}

/* Takes no more than the line from the socket, so that polling that tells of the next one. */
static struct error *line_read(struct client *client, struct buffer *line)
{
    while (line->len <= MESSAGE_MAX_REPLY) {
        TRY(client_wait(client, POLLIN));
        vec_reserve(line, READ_STEP);
        uint8_t *start = line->items + line->len;
        ssize_t got = recv(client->fd, start, READ_STEP, MSG_PEEK);
        uint8_t *end = got > 0 ? memchr(start, '\n', got) : NULL;
        if (got > 0)
            got = recv(client->fd, start, end ? end + 1 - start : got, 0);
        if (got <= 0)
            return hung_up();
        line->len += got - (end != NULL);
        if (end)
            return NULL;
    }
    return error_new("its answer is over the limit of %d bytes", MESSAGE_MAX_REPLY);
}

static struct error *line_write(struct client *client, struct bytes line)
{
    for (size_t done = 0; done < line.len;) {
        ssize_t sent = send(client->fd, line.data + done, line.len - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += sent;
        else if (errno == EAGAIN)
            TRY(client_wait(client, POLLOUT));
        else
            return hung_up();
    }
    return NULL;
}

/* Leaves the descriptor at -1 if the tracer is no ptracer. */
static struct error *client_greet(struct client *client)
{
    TRY(rendezvous_connect(client->tracer, &client->fd));
    if (client->fd < 0)
        return NULL;
    uid_t owner = rendezvous_peer(client->fd).uid;
    if (geteuid() != 0 && !rendezvous_trusts(owner))
        return error_new("it belongs to another user (uid %u); run this as that user or as root",
                         owner);
    SCOPED(buffer) struct buffer line = {0};
    client->deadline = clock_now() + GREETING_PATIENCE;
    TRY(line_read(client, &line));
    client->deadline = 0;
    return message_get_greeting(buffer_bytes(&line));
}

struct error *client_connect(pid_t pid, struct client **out)
{
    *out = NULL;
    AUTO(client) struct client *client = NEW(struct client);
    *client = (struct client){.fd = -1, .tracer = rendezvous_tracer(pid)};
    if (!client->tracer)
        return NULL;
    AUTO(error) struct error *err = client_greet(client);
    /* It may have let go meanwhile, and its id may even be another process's by now. */
    if (rendezvous_tracer(pid) != client->tracer)
        return NULL;
    if (err) {
        err->kind = ERROR_FAILURE;
        return error_wrap(TAKE(err), "cannot command the ptracer (pid %d) that holds %d",
                          client->tracer, pid);
    }
    if (client->fd >= 0)
        *out = TAKE(client);
    return NULL;
}

struct error *client_connect_or_claim(pid_t pid, struct client **out, int *claim)
{
    *claim = -1;
    AUTO_FD int held = rendezvous_claim(pid);
    TRY(client_connect(pid, out));
    if (!*out)
        *claim = TAKE_FD(held);
    return NULL;
}

struct error *client_connect_again(const struct client *first, struct client **out)
{
    AUTO(client) struct client *client = NEW(struct client);
    *client = (struct client){.fd = -1, .tracer = first->tracer};
    TRY(error_wrap(client_greet(client), "the tracer (pid %d)", first->tracer));
    if (client->fd < 0)
        return error_new("the tracer has ended");
    *out = TAKE(client);
    return NULL;
}

void client_free(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    free(client);
}

int client_fd(const struct client *client)
{
    return client->fd;
}

static size_t colour_length(struct bytes text)
{
    if (!bytes_start_with(text, bytes_of_text("\033[")))
        return 0;
    size_t len = 2;
    while (len < text.len && text.data[len] && strchr("0123456789;", text.data[len]))
        len++;
    return len < text.len && text.data[len] == 'm' ? len + 1 : 0;
}

/*
 * Root can command anyone's tracer, so what one sends gets no more say over a terminal than this.
 */
static void lines_clean(struct buffer *out, struct bytes text, bool colour)
{
    for (struct cursor cursor = cursor_over(text); cursor.rest.len;) {
        size_t len = colour_length(cursor.rest);
        if (len || *cursor.rest.data == '\n') {
            struct bytes kept = cursor_bytes(&cursor, len ? len : 1);
            buffer_add(out, kept.data, colour || !len ? kept.len : 0);
            continue;
        }
        do
            len++;
        while (len < cursor.rest.len && cursor.rest.data[len] != '\n' &&
               cursor.rest.data[len] != '\033');
        text_escape(out, cursor_bytes(&cursor, len), 0);
    }
}

static struct error *client_exchange(struct client *client, struct bytes request,
                                     struct reply *reply)
{
    TRY(line_write(client, request));
    SCOPED(buffer) struct buffer line = {0};
    TRY(line_read(client, &line));
    return message_get_reply(buffer_bytes(&line), reply);
}

static void request_put(const struct client *client, const struct command *command,
                        struct buffer *out)
{
    SCOPED(words) struct words words = {0};
    vec_foreach(pid, &command->pids)
        vec_push(&words, xasprintf("--pid=%d", rendezvous_id_for(client->tracer, *pid)));
    vec_foreach(word, &command->words)
        if (!text_starts_with(*word, "--pid="))
            vec_push(&words, xstrdup(*word));
    message_put_request(out, &words);
}

struct error *client_call(struct client *client, const struct command *command, struct reply *reply)
{
    SCOPED(buffer) struct buffer request = {0};
    request_put(client, command, &request);
    if (request.len > COMMAND_MAX_BYTES)
        return error_usage(
            "a command for a running tracer is limited to %d bytes; send it in parts",
            COMMAND_MAX_BYTES);
    struct error *err = client_exchange(client, buffer_bytes(&request), reply);
    if (err)
        err->kind = ERROR_FAILURE;
    return error_wrap(err, "the tracer (pid %d)", client->tracer);
}

bool client_read_view(struct client *client, bool colour, struct buffer *lines)
{
    SCOPED(buffer) struct buffer line = {0};
    SCOPED(buffer) struct buffer view = {0};
    AUTO(error) struct error *err = line_read(client, &line);
    if (!err)
        err = message_get_view(buffer_bytes(&line), &view);
    lines_clean(lines, buffer_bytes(&view), colour);
    return !err;
}

static struct error *lines_print(int fd, struct bytes lines)
{
    if (!isatty(fd))
        return file_write(fd, lines);
    SCOPED(buffer) struct buffer clean = {0};
    lines_clean(&clean, lines, view_wants_colour(fd));
    return file_write(fd, buffer_bytes(&clean));
}

int client_print(const struct reply *reply)
{
    error_free(lines_print(STDERR_FILENO, buffer_bytes(&reply->messages)));
    struct error *err = lines_print(STDOUT_FILENO, buffer_bytes(&reply->out));
    return err ? status_of_error(err) : reply->status;
}

int client_run(struct client *client, const struct command *command)
{
    SCOPED(reply) struct reply reply = {0};
    struct error *err = client_call(client, command, &reply);
    int status = err ? status_of_error(err) : client_print(&reply);
    if (status || !command->watch)
        return status;

    bool colour = view_wants_colour(STDERR_FILENO);
    SCOPED(buffer) struct buffer lines = {0};
    while (client_read_view(client, colour, &lines)) {
        AUTO(error) struct error *unshown = file_write(STDERR_FILENO, buffer_bytes(&lines));
        if (unshown)
            return 1;
        lines.len = 0;
    }
    return 0;
}

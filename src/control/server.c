#include "control/server.h"

#include "base/clock.h"
#include "base/say.h"
#include "base/spawn.h"
#include "control/connection.h"
#include "control/message.h"
#include "control/options.h"
#include "control/rendezvous.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#define FAREWELL_TIME (500 * MILLISECOND)
#define STALL_TIME SECOND
#define ACCEPT_REST (50 * MILLISECOND)

struct request {
    struct command *command;
    struct connection *connection; /* NULL once the client has gone */
    bool is_taken;
};

/* Only the server's thread adds or removes a connection, or touches its input. */
struct server {
    int listener;
    int requests_fd; /* wakes the tracer */
    int output_fd;   /* wakes the server's thread */
    pthread_t thread;
    uint64_t accept_after;
    atomic_bool is_watched;

    pthread_mutex_t lock;
    VEC(struct connection *) connections; /* the oldest first */
    VEC(struct request *) waiting;
    uint64_t deadline; /* set by server_free */
};

static void request_free(struct request *request)
{
    command_free(request->command);
    free(request);
}

static void watchers_count(struct server *server)
{
    bool is_watched = false;
    vec_foreach(each, &server->connections)
        is_watched |= (*each)->watches;
    server->is_watched = is_watched;
}

static void request_unqueue(struct server *server, struct request *request)
{
    vec_remove_value(&server->waiting, request);
    if (!server->waiting.len)
        eventfd_read(server->requests_fd, &(eventfd_t){0});
}

/*
 * A command whose client has gone is carried out whole if it has begun, and otherwise not at all.
 */
static void connection_drop(struct server *server, size_t index)
{
    struct connection *connection = server->connections.items[index];
    struct request *request = connection->request;
    if (request && request->is_taken) {
        request->connection = NULL;
    } else if (request) {
        request_unqueue(server, request);
        request_free(request);
    }
    connection_free(connection);
    vec_remove(&server->connections, index);
    watchers_count(server);
}

/*
 * Clients that connected and then stalled must not keep others out. False if the server is full of
 * clients that may be about to finish, so that a new one had better wait than be refused.
 */
static bool room_make(struct server *server)
{
    for (size_t i = 0; server->connections.len == SERVER_MAX_CLIENTS && i < SERVER_MAX_CLIENTS;
         i++) {
        const struct connection *connection = server->connections.items[i];
        if (connection->request || clock_now() - connection->opened_at < STALL_TIME)
            return false;
        if (!connection->has_spoken)
            connection_drop(server, i);
    }
    return true;
}

static void client_accept(struct server *server)
{
    int fd = -1;
    if (room_make(server))
        fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        /* With no room or no descriptor, the listener stays readable and this thread would spin. */
        server->accept_after = clock_now() + ACCEPT_REST;
        return;
    }
    AUTO_FREE char *refusal = NULL;
    if (!rendezvous_trusts(rendezvous_peer(fd).uid))
        refusal = xasprintf("it serves only its own user (uid %u) and root", geteuid());
    else if (server->connections.len == SERVER_MAX_CLIENTS)
        refusal = xasprintf("it has %d clients, which is its limit; close one", SERVER_MAX_CLIENTS);
    struct connection *connection = connection_new(fd);
    message_put_greeting(&connection->output, refusal);
    connection_send(connection);
    if (refusal)
        connection_free(connection);
    else
        vec_push(&server->connections, connection);
}

/* Frees the error. */
static void request_refuse(struct connection *connection, struct error *err)
{
    SCOPED(reply) struct reply reply = {.status = error_status(err)};
    say_into(&reply.messages, err->message);
    message_put_reply(&connection->output, &reply);
    error_free(err);
}

/* False if no whole request has arrived. */
static bool request_read(struct server *server, struct connection *connection)
{
    SCOPED(buffer) struct buffer line = {0};
    bool is_whole = connection_take_line(connection, &line);
    if ((is_whole ? line.len : connection->input.len) > COMMAND_MAX_BYTES) {
        request_refuse(connection,
                       error_usage("a message is limited to %d bytes", COMMAND_MAX_BYTES));
        connection->is_closing = true;
        return true;
    }
    if (!is_whole)
        return false;

    /* Patterns take time to compile, and the tracer must not wait for that. */
    struct command *command = NULL;
    pthread_mutex_unlock(&server->lock);
    struct error *err = message_get_request(buffer_bytes(&line), &command);
    pthread_mutex_lock(&server->lock);
    if (err) {
        request_refuse(connection, err);
        return true;
    }
    connection->request = NEW(struct request);
    *connection->request = (struct request){command, connection, false};
    connection->has_spoken = true;
    /* Already now, so that the view misses nothing that follows the command. */
    connection->watches |= command->watch;
    watchers_count(server);
    vec_push(&server->waiting, connection->request);
    eventfd_write(server->requests_fd, 1);
    return true;
}

/* Returns whether it may hold another request, which waits for the next round. */
static bool connection_serve(struct server *server, struct connection *connection, short events)
{
    connection_send(connection);
    if (!connection_is_idle(connection) || server->deadline) {
        connection->is_broken |= events & (POLLHUP | POLLERR);
        return false;
    }
    if (events && connection->scanned == connection->input.len)
        connection_receive(connection);
    bool has_read = request_read(server, connection);
    connection_send(connection);
    return has_read;
}

/* Waits for something to do, with the lock released, and does it. Returns whether more is left. */
static bool server_round(struct server *server, bool has_more)
{
    struct pollfd polled[SERVER_MAX_CLIENTS + 2];
    size_t count = server->connections.len;
    for (size_t i = 0; i < count; i++) {
        const struct connection *connection = server->connections.items[i];
        bool reads = connection_is_idle(connection) && !server->deadline;
        polled[i] = (struct pollfd){.fd = connection->fd,
                                    .events = connection->output.len ? POLLOUT : reads * POLLIN};
    }
    bool accepts = !server->deadline && clock_now() >= server->accept_after;
    polled[count] = (struct pollfd){.fd = server->output_fd, .events = POLLIN};
    polled[count + 1] = (struct pollfd){.fd = accepts ? server->listener : -1, .events = POLLIN};
    pthread_mutex_unlock(&server->lock);
    poll(polled, count + 2, has_more ? 0 : accepts ? -1 : (int)(ACCEPT_REST / MILLISECOND));
    if (polled[count].revents)
        eventfd_read(server->output_fd, &(eventfd_t){0});
    pthread_mutex_lock(&server->lock);

    has_more = false;
    for (size_t i = 0; i < count; i++)
        has_more |= connection_serve(server, server->connections.items[i], polled[i].revents);
    for (size_t i = count; i-- > 0;)
        if (server->connections.items[i]->is_broken)
            connection_drop(server, i);
    if (polled[count + 1].revents)
        client_accept(server);
    return has_more;
}

static bool server_is_done(const struct server *server)
{
    if (!server->deadline)
        return false;
    bool owes = false;
    vec_foreach(each, &server->connections)
        owes |= (*each)->output.len || (!(*each)->request && (*each)->view.len);
    return !owes || clock_now() > server->deadline;
}

static void *server_main(void *context)
{
    struct server *server = context;
    pthread_mutex_lock(&server->lock);
    for (bool has_more = false; !server_is_done(server);)
        has_more = server_round(server, has_more);
    while (server->connections.len)
        connection_drop(server, server->connections.len - 1);
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

struct error *server_open(struct server **out)
{
    AUTO_FD int listener = -1;
    TRY(rendezvous_listen(&listener));
    AUTO_FD int requests_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_FD int output_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (requests_fd < 0 || output_fd < 0)
        return error_errno("cannot open the control socket");
    AUTO_FREE struct server *server = NEW(struct server);
    *server = (struct server){listener, requests_fd, output_fd, .lock = PTHREAD_MUTEX_INITIALIZER};

    TRY(spawn_thread(server_main, server, &server->thread));
    listener = requests_fd = output_fd = -1;
    *out = TAKE(server);
    return NULL;
}

void server_free(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    server->deadline = clock_now() + FAREWELL_TIME;
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->output_fd, 1);
    pthread_join(server->thread, NULL);
    close(server->listener);
    close(server->requests_fd);
    close(server->output_fd);
    vec_free(&server->connections);
    vec_free(&server->waiting);
    free(server);
}

int server_wake_fd(const struct server *server)
{
    return server->requests_fd;
}

struct request *server_take(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    struct request *request = server->waiting.len ? server->waiting.items[0] : NULL;
    if (request) {
        request->is_taken = true;
        request_unqueue(server, request);
    }
    pthread_mutex_unlock(&server->lock);
    return request;
}

const struct command *request_command(const struct request *request)
{
    return request->command;
}

void server_answer(struct server *server, struct request *request, struct reply *reply)
{
    SCOPED(buffer) struct buffer line = {0};
    message_put_reply(&line, reply);
    pthread_mutex_lock(&server->lock);
    struct connection *connection = request->connection;
    if (connection) {
        if (reply->status && request->command->watch) {
            connection->watches = false;
            connection->skipped = connection->view.len = 0;
            watchers_count(server);
        }
        /* Sent from here, which spares the client the wait for one more thread to wake. */
        buffer_add(&connection->output, line.items, line.len);
        connection_send(connection);
        connection->request = NULL;
    }
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->output_fd, 1);
    request_free(request);
    reply_free(reply);
    *reply = (struct reply){0};
}

bool server_is_watched(const struct server *server)
{
    return server->is_watched;
}

void server_publish(struct server *server, struct bytes lines)
{
    bool is_news = false;
    pthread_mutex_lock(&server->lock);
    vec_foreach(each, &server->connections)
        if ((*each)->watches) {
            is_news |= !(*each)->view.len;
            connection_add_view(*each, lines);
        }
    pthread_mutex_unlock(&server->lock);
    if (is_news)
        eventfd_write(server->output_fd, 1);
}

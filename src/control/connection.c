#include "control/connection.h"

#include "base/clock.h"
#include "control/message.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

enum {
    RECEIVE_STEP = 16 << 10,
    VIEW_MAX_WAITING = 256 << 10,
};

struct connection *connection_new(int fd)
{
    struct connection *connection = NEW(struct connection);
    connection->fd = fd;
    connection->opened_at = clock_now();
    return connection;
}

void connection_free(struct connection *connection)
{
    /* A forked child may hold the descriptor too. */
    shutdown(connection->fd, SHUT_RDWR);
    close(connection->fd);
    buffer_free(&connection->input);
    buffer_free(&connection->output);
    buffer_free(&connection->view);
    free(connection);
}

void connection_receive(struct connection *connection)
{
    struct buffer *input = &connection->input;
    vec_reserve(input, RECEIVE_STEP);
    ssize_t got = recv(connection->fd, input->items + input->len, RECEIVE_STEP, 0);
    if (got > 0)
        input->len += got;
    else if (got == 0 || errno != EAGAIN)
        connection->is_broken = true;
}

bool connection_take_line(struct connection *connection, struct buffer *line)
{
    struct buffer *input = &connection->input;
    size_t unscanned = input->len - connection->scanned;
    uint8_t *end = unscanned ? memchr(input->items + connection->scanned, '\n', unscanned) : NULL;
    connection->scanned = end ? 0 : input->len;
    if (!end)
        return false;
    *line = *input;
    line->len = end - input->items;
    size_t rest = input->len - line->len - 1;
    *input = (struct buffer){0};
    buffer_add(input, end + 1, rest);
    return true;
}

static void view_frame(struct connection *connection)
{
    if (connection->skipped)
        buffer_printf(&connection->view,
                      "[%" PRIu64 " lines skipped: this view fell behind; the session has them]\n",
                      connection->skipped);
    message_put_view(&connection->output, buffer_bytes(&connection->view));
    connection->skipped = connection->view.len = 0;
}

void connection_send(struct connection *connection)
{
    struct buffer *output = &connection->output;
    while (!connection->is_broken) {
        if (connection_is_idle(connection) && connection->view.len)
            view_frame(connection);
        if (!output->len) {
            connection->is_broken = connection->is_closing;
            return;
        }
        ssize_t sent = send(connection->fd, output->items + connection->sent,
                            output->len - connection->sent, MSG_NOSIGNAL);
        if (sent < 0) {
            connection->is_broken = errno != EAGAIN;
            return;
        }
        connection->sent += sent;
        if (connection->sent == output->len) {
            buffer_free(output);
            connection->sent = 0;
        }
    }
}

void connection_add_view(struct connection *connection, struct bytes lines)
{
    if (connection->view.len < VIEW_MAX_WAITING) {
        buffer_add(&connection->view, lines.data, lines.len);
        return;
    }
    for (size_t i = 0; i < lines.len; i++)
        connection->skipped += lines.data[i] == '\n';
}

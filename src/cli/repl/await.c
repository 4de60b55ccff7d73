#include "cli/repl/await.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/say.h"
#include "cli/read.h"
#include "formats/text/view.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static const int signals[] = {SIGINT, SIGWINCH, SIGCONT};

static struct {
    int wake_fd;
    atomic_bool is_interrupted, needs_redraw;
    struct sigaction actions[COUNT(signals)];
    sigset_t mask;
    pthread_mutex_t lock;
    struct buffer messages;
} pending = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGINT) {
        pending.is_interrupted = true;
        read_interrupt();
    } else {
        pending.needs_redraw = true;
    }
    eventfd_write(pending.wake_fd, 1);
    errno = saved;
}

struct error *await_open(void)
{
    pending.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (pending.wake_fd < 0)
        return error_errno("cannot open the prompt");
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        sigaction(signals[i], &action, &pending.actions[i]);
        sigaddset(&wanted, signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &wanted, &pending.mask);
    return NULL;
}

void await_close(void)
{
    pthread_sigmask(SIG_SETMASK, &pending.mask, NULL);
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaction(signals[i], &pending.actions[i], NULL);
    close(pending.wake_fd);
}

static void message_hold(void *context, const char *message)
{
    (void)context;
    pthread_mutex_lock(&pending.lock);
    buffer_add_text(&pending.messages, message);
    pthread_mutex_unlock(&pending.lock);
    eventfd_write(pending.wake_fd, 1);
}

static void messages_take(struct buffer *lines)
{
    pthread_mutex_lock(&pending.lock);
    buffer_add(lines, pending.messages.items, pending.messages.len);
    vec_free(&pending.messages);
    pthread_mutex_unlock(&pending.lock);
}

void await_hold_messages(bool on)
{
    say_redirect(on ? message_hold : NULL, NULL);
    SCOPED(buffer) struct buffer left = {0};
    if (!on)
        messages_take(&left);
    await_show(&left);
}

bool await_take_interrupt(void)
{
    return atomic_exchange(&pending.is_interrupted, false);
}

void await_show(struct buffer *lines)
{
    /* If standard error is gone, there is nowhere to say so. */
    error_free(file_write(STDERR_FILENO, buffer_bytes(lines)));
    lines->len = 0;
}

enum awaited await_event(struct link *link, bool wants_input, uint64_t deadline,
                         struct buffer *lines)
{
    for (;;) {
        if (await_take_interrupt())
            return AWAITED_INTERRUPT;
        if (atomic_exchange(&pending.needs_redraw, false))
            return AWAITED_REDRAW;
        messages_take(lines);
        if (lines->len)
            return AWAITED_LINES;
        uint64_t now = clock_now();
        if (now >= deadline)
            return AWAITED_TIMEOUT;

        struct pollfd polled[] = {
            {.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
            {.fd = link->view ? client_fd(link->view) : -1, .events = POLLIN},
            {.fd = link->control ? client_fd(link->control) : -1, .events = POLLIN},
            {.fd = pending.wake_fd, .events = POLLIN},
        };
        struct timespec timeout = clock_timespec(link->control ? deadline - now : 0);
        ppoll(polled, COUNT(polled), &timeout, NULL);
        /* In this order, keys get through a flood, and the last of the view precedes the end. */
        if (polled[3].revents)
            eventfd_read(pending.wake_fd, &(eventfd_t){0});
        else if (polled[0].revents)
            return AWAITED_INPUT;
        else if (polled[1].revents &&
                 !client_read_view(link->view, view_wants_colour(STDERR_FILENO), lines))
            link_view_end(link);
        else if (polled[2].revents && !polled[1].revents)
            link_lose(link);
        else if (!link->control)
            return AWAITED_TRACER_GONE;
    }
}

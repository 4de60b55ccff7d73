#include "cli/service.h"

#include "base/clock.h"
#include "base/say.h"
#include "cli/live.h"
#include "session/order.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>

/* How long the last of the view may take after a signal has asked for the end. */
#define DRAIN_PATIENCE (300 * MILLISECOND)

enum {
    MAX_BACKLOG = 16 << 10
};

/* A request on its way to its answer. */
struct errand {
    struct request *request;
    struct order *order;
    struct reply reply;
};

struct service {
    const struct service_options *options;
    struct service_outcome outcome;
    struct server *server;
    struct console *console; /* NULL in the background */
    struct live *live;
    int wake_fd;
    struct tracer *tracer; /* once it has started */
    pid_t tracer_thread;

    VEC(struct errand *) waiting;
    struct errand *errand;  /* being carried out: it gets the messages */
    struct errand *goodbye; /* --detach, which is answered last */
    struct buffer backlog;  /* messages that nobody has seen, for the next client */
};

/* The tracer's thread must not wait for a terminal. */
static void message_route(void *context, const char *message)
{
    struct service *service = context;
    if (!service->outcome.was_armed && !service->console) {
        fputs(message, stderr);
        return;
    }
    if (service->errand) {
        buffer_add_text(&service->errand->reply.messages, message);
        return;
    }
    if (service->live)
        live_flush(service->live);
    bool is_watched = server_is_watched(service->server);
    /* The prompt asks every second, and shows them without breaking the line being typed. */
    bool is_for_prompt =
        service->options->has_prompt && service->outcome.was_armed && !service->goodbye;
    if (service->goodbye && !service->options->has_prompt)
        buffer_add_text(&service->goodbye->reply.messages, message);
    else if (is_watched && !service->goodbye)
        server_publish(service->server, bytes_of_text(message));
    else if ((!service->console || is_for_prompt) && service->backlog.len < MAX_BACKLOG)
        buffer_add_text(&service->backlog, message);
    else
        is_for_prompt = false;
    if (service->console && !is_for_prompt)
        console_add(service->console, bytes_of_text(message));
}

static void errand_answer(struct service *service, struct errand *errand)
{
    server_answer(service->server, errand->request, &errand->reply);
    free(errand);
}

static void errand_begin(struct service *service, struct request *request)
{
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){request, order_new(service->tracer, request_command(request)),
                              .reply.messages = service->backlog};
    service->backlog = (struct buffer){0};
    vec_push(&service->waiting, errand);
}

static void errands_advance(struct service *service)
{
    size_t left = 0;
    vec_foreach(each, &service->waiting) {
        struct errand *errand = service->errand = *each;
        bool is_done = order_advance(errand->order, &errand->reply);
        service->errand = NULL;
        if (!is_done)
            service->waiting.items[left++] = errand;
        else if (request_command(errand->request)->detach && !errand->reply.status)
            service->goodbye = errand;
        else
            errand_answer(service, errand);
    }
    service->waiting.len = left;
}

static void serve(struct service *service)
{
    struct tracer *tracer = service->tracer;
    struct signals *signals = service->options->signals;
    while (!tracer_is_done(tracer) && !signals->was_interrupted) {
        uint64_t view_due = live_deadline(service->live);
        tracer_set_viewer(tracer, live_viewer(service->live));
        tracer_run(tracer, service->wake_fd, clock_earlier(view_due, signals_deadline(signals)));

        if (clock_now() >= view_due)
            live_flush(service->live);
        signals_serve(signals, tracer);
        /* One at a time, so that the targets are served between the commands of busy clients. */
        struct request *request = server_take(service->server);
        if (request)
            errand_begin(service, request);
        errands_advance(service);
    }
}

static struct error *wake_on(const struct service *service, int fd)
{
    if (service->wake_fd < 0 || epoll_ctl(service->wake_fd, EPOLL_CTL_ADD, fd,
                                          &(struct epoll_event){.events = EPOLLIN}) != 0)
        return error_errno("cannot wait for clients");
    return NULL;
}

static struct error *trace(struct service *service)
{
    const struct service_options *options = service->options;
    const struct command *command = options->command;
    AUTO(tracer) struct tracer *tracer = NULL;
    signals_allow_death(true);
    struct error *err = tracer_new(command, options->launch, &tracer);
    signals_allow_death(false);
    TRY(err);
    TRY(wake_on(service, tracer_wake_fd(tracer)));
    TRY(tracer_start(tracer, command));
    service->tracer = TAKE(tracer);
    service->outcome.was_armed = true;
    options->armed(options->context);

    bool has_view = !command->quiet && !options->has_prompt;
    service->live = live_new(has_view ? service->console : NULL, service->server);
    serve(service);
    tracer_detach(service->tracer);
    return NULL;
}

/* After the tracer's thread, whose end lets the last targets go, and must not wait for a disk. */
static void finish(struct service *service)
{
    const struct service_options *options = service->options;
    say_redirect_thread(message_route, service);
    tracer_await_disk(service->tracer);
    errands_advance(service);
    vec_free(&service->waiting);

    enum summary summary = options->command->quiet ? SUMMARY_NONE : SUMMARY_RELATIVE;
    if (service->goodbye && !options->has_prompt)
        summary =
            request_command(service->goodbye->request)->quiet ? SUMMARY_NONE : SUMMARY_ABSOLUTE;
    service->outcome.status = !tracer_finish(service->tracer, summary);
    tracer_free(TAKE(service->tracer));
    live_free(TAKE(service->live));
    say_redirect_thread(NULL, NULL);
}

static void *tracer_thread(void *context)
{
    struct service *service = context;
    service->tracer_thread = gettid();
    say_redirect_thread(message_route, service);
    struct error *err = trace(service);
    if (err)
        service->outcome.status = status_of_error(err);
    say_redirect_thread(NULL, NULL);
    return NULL;
}

/* The last targets are let go by the end of the thread, which comes a little after its join. */
static struct error *tracer_thread_run(struct service *service)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, tracer_thread, service);
    if (errno)
        return error_errno("cannot start a thread");
    pthread_join(thread, NULL);
    while (tgkill(getpid(), service->tracer_thread, 0) == 0)
        clock_sleep(20 * MICROSECOND);
    return NULL;
}

/* Each traced process takes a descriptor. A launched program has its own limit by now. */
static void descriptor_limit_raise(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static struct error *service_open(struct service *service)
{
    descriptor_limit_raise();
    TRY(server_open(&service->server));
    service->wake_fd = epoll_create1(EPOLL_CLOEXEC);
    TRY(wake_on(service, server_wake_fd(service->server)));
    TRY(wake_on(service, service->options->signals->fd));
    if (service->options->command->background)
        return NULL;
    service->console = console_new();
    return service->console ? NULL : error_new("cannot start a thread for standard error");
}

static void clients_dismiss(struct service *service)
{
    if (service->goodbye) {
        service->goodbye->reply.status = service->outcome.status;
        errand_answer(service, service->goodbye);
    }
    for (struct request *request; (request = server_take(service->server));) {
        struct reply reply = {.status = 1};
        say_into(&reply.messages, "the tracer ended before it came to this command");
        server_answer(service->server, request, &reply);
    }
    server_free(service->server);
}

static void console_close(struct console *console, struct signals *signals)
{
    while (!console_drain(console, DRAIN_PATIENCE)) {
        if (signals_ask_to_end(signals)) {
            console_skip(console);
            console_drain(console, DRAIN_PATIENCE);
            break;
        }
    }
    console_free(console);
}

struct service_outcome service_run(const struct service_options *options)
{
    struct service service = {.options = options, .wake_fd = -1};
    struct error *err = service_open(&service);
    if (!err)
        err = tracer_thread_run(&service);
    if (err)
        service.outcome.status = status_of_error(err);

    if (service.tracer)
        finish(&service);
    if (service.server)
        clients_dismiss(&service);
    if (service.wake_fd >= 0)
        close(service.wake_fd);
    if (service.console) {
        console_add(service.console, buffer_bytes(&service.backlog));
        console_close(service.console, options->signals);
    }
    buffer_free(&service.backlog);
    return service.outcome;
}

#include "base/say.h"

#include "base/text.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static say_sink *current_sink;
static void *current_context;
static _Thread_local say_sink *thread_sink;
static _Thread_local void *thread_context;

void say_into(struct buffer *out, const char *text)
{
    AUTO_FREE char *lines = xstrdup(text);
    buffer_add_text(out, "ptracer: ");
    for (char *rest = lines; rest;) {
        text_escape(out, bytes_of_text(strsep(&rest, "\n")), 0);
        buffer_add_byte(out, '\n');
    }
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    SCOPED(buffer) struct buffer message = {0};
    say_into(&message, text);
    free(text);
    if (thread_sink) {
        thread_sink(thread_context, buffer_text(&message));
        return;
    }

    pthread_mutex_lock(&lock);
    if (current_sink)
        current_sink(current_context, buffer_text(&message));
    else
        fputs(buffer_text(&message), stderr);
    pthread_mutex_unlock(&lock);
}

void say_error(struct error *err)
{
    if (err)
        say("%s", err->message);
    error_free(err);
}

int status_of_error(struct error *err)
{
    int status = error_status(err);
    say_error(err);
    return status;
}

void say_redirect(say_sink *sink, void *context)
{
    pthread_mutex_lock(&lock);
    current_sink = sink;
    current_context = context;
    pthread_mutex_unlock(&lock);
}

void say_redirect_thread(say_sink *sink, void *context)
{
    thread_sink = sink;
    thread_context = context;
}

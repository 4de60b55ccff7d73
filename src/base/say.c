#include "base/say.h"

#include "base/text.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static say_sink *current_sink;
static void *current_context;

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    SCOPED(buffer) struct buffer message = {0};
    buffer_add_text(&message, "ptracer: ");
    for (char *rest = text; rest;) {
        text_escape(&message, bytes_of_text(strsep(&rest, "\n")), 0);
        buffer_add_byte(&message, '\n');
    }
    free(text);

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

void say_redirect(say_sink *sink, void *context)
{
    pthread_mutex_lock(&lock);
    current_sink = sink;
    current_context = context;
    pthread_mutex_unlock(&lock);
}

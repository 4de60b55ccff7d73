#include "cli/console.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/text.h"

#include <limits.h>

enum {
    QUEUE_FULL = 4 << 20,
    QUEUE_MAX = 2 * QUEUE_FULL, /* past this even messages are dropped */
};

struct console {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    struct buffer queue;
    size_t taken; /* of the queue, by the thread */
    bool is_writing, is_closed, is_ending;
};

/* Whole lines, few enough for a pipe to keep the program's own output from landing inside one. */
static size_t piece_take(struct console *console, uint8_t piece[PIPE_BUF])
{
    struct buffer *queue = &console->queue;
    const uint8_t *start = queue->items + console->taken;
    size_t len = queue->len - console->taken;
    if (len > PIPE_BUF) {
        const uint8_t *last = memrchr(start, '\n', PIPE_BUF);
        len = last ? (size_t)(last + 1 - start) : PIPE_BUF;
    }
    memcpy(piece, start, len);
    console->taken += len;
    if (console->taken > queue->len / 2) {
        queue->len -= console->taken;
        memmove(queue->items, queue->items + console->taken, queue->len);
        console->taken = 0;
    }
    return len;
}

static void *write_queue(void *context)
{
    struct console *console = context;
    pthread_mutex_lock(&console->lock);
    while (!console->is_ending && !console->is_closed) {
        if (!console->queue.len) {
            pthread_cond_wait(&console->changed, &console->lock);
            continue;
        }
        uint8_t piece[PIPE_BUF];
        size_t len = piece_take(console, piece);
        console->is_writing = true;
        pthread_mutex_unlock(&console->lock);
        AUTO(error) struct error *err = file_write(STDERR_FILENO, bytes_of(piece, len));
        pthread_mutex_lock(&console->lock);
        console->is_writing = false;
        console->is_closed = err != NULL;
        pthread_cond_broadcast(&console->changed);
    }
    pthread_mutex_unlock(&console->lock);
    return NULL;
}

struct console *console_new(void)
{
    AUTO_FREE struct console *console = NEW(struct console);
    pthread_mutex_init(&console->lock, NULL);
    pthread_cond_init(&console->changed, NULL);
    AUTO(error) struct error *err = spawn_thread(write_queue, console, &console->thread);
    return err ? NULL : TAKE(console);
}

void console_free(struct console *console)
{
    pthread_mutex_lock(&console->lock);
    console->is_ending = true;
    bool is_stuck = console->is_writing;
    pthread_cond_broadcast(&console->changed);
    pthread_mutex_unlock(&console->lock);
    if (is_stuck) {
        pthread_detach(console->thread); /* it keeps the console until the process ends */
        return;
    }
    pthread_join(console->thread, NULL);
    buffer_free(&console->queue);
    free(console);
}

void console_add(struct console *console, struct bytes lines)
{
    pthread_mutex_lock(&console->lock);
    if (!console->is_closed && console->queue.len - console->taken < QUEUE_MAX)
        buffer_add(&console->queue, lines.data, lines.len);
    pthread_cond_broadcast(&console->changed);
    pthread_mutex_unlock(&console->lock);
}

enum console_state console_state(struct console *console)
{
    pthread_mutex_lock(&console->lock);
    enum console_state state = console->is_closed                                  ? CONSOLE_CLOSED
                               : console->queue.len - console->taken >= QUEUE_FULL ? CONSOLE_FULL
                                                                                   : CONSOLE_READY;
    pthread_mutex_unlock(&console->lock);
    return state;
}

static bool is_drained(const struct console *console)
{
    return console->is_closed || (!console->queue.len && !console->is_writing);
}

bool console_drain(struct console *console, uint64_t patience)
{
    struct timespec until = clock_timespec(clock_now() + patience);
    pthread_mutex_lock(&console->lock);
    while (!is_drained(console) &&
           !pthread_cond_clockwait(&console->changed, &console->lock, CLOCK_MONOTONIC, &until))
        continue;
    bool drained = is_drained(console);
    pthread_mutex_unlock(&console->lock);
    return drained;
}

void console_skip(struct console *console)
{
    static const char prefix[] = "ptracer: ";
    pthread_mutex_lock(&console->lock);
    struct buffer kept = {0};
    const char *line = buffer_text(&console->queue) + console->taken;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1)
        if (text_starts_with(line, prefix))
            buffer_add(&kept, line, end + 1 - line);
    buffer_free(&console->queue);
    console->queue = kept;
    console->taken = 0;
    pthread_mutex_unlock(&console->lock);
}

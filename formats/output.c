#include "formats/output.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#define PROGRESS_DELAY (SECOND / 2)
#define PROGRESS_INTERVAL (SECOND / 10)

void output_to_fd(struct output *output, int fd)
{
    struct stat status;
    bool has_screen = isatty(STDERR_FILENO) && !text_terminal_is_dumb();
    *output = (struct output){
        .fd = fd,
        .progress_due = has_screen ? clock_now() + PROGRESS_DELAY : 0,
        .is_seen = isatty(fd) || (fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode)),
    };
}

struct error *output_to_file(struct output *output, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno("cannot create %s", path);
    output_to_fd(output, fd);
    output->is_seen = isatty(fd);
    output->path = xstrdup(path);
    const char *suffix = strrchr(path, '.');
    if (suffix && !strcmp(suffix, ".gz") && !(output->gzip = gzdopen(fd, "wb1")))
        return error_first(error_errno("cannot compress %s", path), output_close(output));
    return NULL;
}

static void fail(struct output *output, struct error *err)
{
    output->is_over = true;
    if (err->number == EPIPE)
        error_free(err);
    else
        output->failure =
            error_first(output->failure, error_wrap(err, "%s", output->path ?: "standard output"));
}

static struct error *write_text(const struct output *output, struct bytes text)
{
    if (!output->gzip)
        return file_write(output->fd, text);
    return gzfwrite(text.data, 1, text.len, output->gzip) == text.len ? NULL
                                                                      : error_errno("cannot write");
}

/* Writing or compressing takes a third of the time or more, so another core does it. */
struct courier {
    pthread_t thread;
    sem_t is_loaded, is_back;
    struct buffer text; /* empty: stop */
    struct error *failure;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *courier_run(void *context)
{
    const struct output *output = context;
    struct courier *courier = output->courier;
    for (await(&courier->is_loaded); courier->text.len; await(&courier->is_loaded)) {
        courier->failure = write_text(output, buffer_bytes(&courier->text));
        courier->text.len = 0;
        sem_post(&courier->is_back);
    }
    return NULL;
}

/** Without a thread, the caller just writes for itself. */
static void courier_start(struct output *output)
{
    struct courier *courier = output->courier = NEW(struct courier);
    sem_init(&courier->is_loaded, 0, 0);
    sem_init(&courier->is_back, 0, 1);
    if (pthread_create(&courier->thread, NULL, courier_run, output) != 0)
        free(TAKE(output->courier));
}

static void courier_meet(struct output *output)
{
    await(&output->courier->is_back);
    if (output->courier->failure)
        fail(output, TAKE(output->courier->failure));
}

/** Whether there is text that should still go out. Drops any other. */
static bool get_ready(struct output *output)
{
    if (output->is_over)
        output->text.len = 0;
    if (output->text.len && output->is_seen) {
        output_hide_progress(output);
        output->progress_due = 0;
    }
    return output->text.len > 0;
}

static void output_flush(struct output *output)
{
    struct courier *courier = output->courier;
    if (courier) {
        courier_meet(output);
        sem_post(&courier->is_loaded);
        pthread_join(courier->thread, NULL);
        buffer_free(&courier->text);
        free(TAKE(output->courier));
    }
    struct error *err = get_ready(output) ? write_text(output, buffer_bytes(&output->text)) : NULL;
    output->text.len = 0;
    if (err)
        fail(output, err);
}

void output_hand_on_(struct output *output)
{
    if (!output->courier)
        courier_start(output);
    struct courier *courier = output->courier;
    if (!courier) {
        output_flush(output);
        return;
    }
    courier_meet(output);
    if (!get_ready(output)) {
        sem_post(&courier->is_back);
        return;
    }
    struct buffer empty = courier->text;
    courier->text = output->text;
    output->text = empty;
    sem_post(&courier->is_loaded);
}

void output_wait(struct output *output, uint64_t time)
{
    output_hide_progress(output);
    output->progress_due = 0;
    output_flush(output);
    struct pollfd hang_up = {.fd = output->fd};
    output->is_over |= poll(&hang_up, 1, (int)(time / MILLISECOND)) > 0;
}

void output_progress(struct output *output, uint64_t done, uint64_t total)
{
    if (!output->progress_due || !total || clock_now() < output->progress_due)
        return;
    output->progress_due = clock_now() + PROGRESS_INTERVAL;
    output->shows_progress = true;
    fprintf(stderr, "\rptracer: reading, %u%%\033[K",
            (unsigned)(100.0 * (double)done / (double)total));
}

void output_hide_progress(struct output *output)
{
    if (output->shows_progress)
        fputs("\r\033[K", stderr);
    output->shows_progress = false;
}

struct error *output_close(struct output *output)
{
    output_flush(output);
    output_hide_progress(output);
    if (output->gzip ? gzclose(output->gzip) != Z_OK : output->path && close(output->fd) != 0)
        fail(output, error_errno("cannot write"));
    buffer_free(&output->text);
    free(output->path);
    return TAKE(output->failure);
}

#include "formats/output.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#define PROGRESS_DELAY (SECOND / 2)
#define PROGRESS_INTERVAL (SECOND / 10)

void output_to_fd(struct output *output, int fd)
{
    struct stat status;
    const char *terminal = getenv("TERM");
    bool has_screen = isatty(STDERR_FILENO) && !(terminal && !strcmp(terminal, "dumb"));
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

void output_flush(struct output *output)
{
    struct bytes text = buffer_bytes(&output->text);
    output->text.len = 0;
    if (!text.len || output->is_over)
        return;
    if (output->is_seen) {
        output_hide_progress(output);
        output->progress_due = 0;
    }
    struct error *err = NULL;
    if (!output->gzip)
        err = file_write(output->fd, text);
    else if (gzfwrite(text.data, 1, text.len, output->gzip) != text.len)
        err = error_errno("cannot write");
    if (err)
        fail(output, err);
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

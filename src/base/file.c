#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

struct error *file_read(const char *path, size_t limit, struct buffer *out)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open %s", path);
    for (size_t total = 0; total <= limit;) {
        vec_reserve(out, 4096);
        ssize_t got = read(fd, out->items + out->len, out->cap - out->len);
        if (got == 0)
            return NULL;
        if (got < 0 && errno != EINTR)
            return error_errno("cannot read %s", path);
        if (got > 0) {
            out->len += got;
            total += got;
        }
    }
    return error_new("%s is longer than the limit of %zu bytes", path, limit);
}

struct error *file_write(int fd, struct bytes bytes)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t wrote = write(fd, bytes.data + done, bytes.len - done);
        if (wrote < 0 && errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
        else if (wrote < 0 && errno != EINTR)
            return error_errno("cannot write");
        if (wrote > 0)
            done += wrote;
    }
    return NULL;
}

const char *file_path_shorten(const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    size_t len = here ? strlen(here) : 0;
    return len > 1 && strncmp(path, here, len) == 0 && path[len] == '/' ? path + len + 1 : path;
}

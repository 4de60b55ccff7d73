#include "cli/streams.h"

#include <dirent.h>
#include <fcntl.h>

void streams_find(struct streams *out)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);

    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            vec_push(&out->inherited, fd);
    }
    closedir(directory);
}

void streams_let_go(struct streams *streams, bool of_errors_too)
{
    while (streams->inherited.len)
        close(vec_pop(&streams->inherited));
    AUTO_FD int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; nothing >= 0 && fd < STDERR_FILENO + of_errors_too; fd++)
        dup2(nothing, fd);
}

void streams_free(struct streams *streams)
{
    vec_free(&streams->inherited);
}

#include "tracee/descriptors.h"

#include "base/clock.h"
#include "tracee/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static struct stat stat_of(pid_t tid, int number)
{
    char path[64];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, number);
    return stat(path, &file) == 0 ? file : (struct stat){0};
}

uint64_t descriptor_file(pid_t tid, int number)
{
    struct stat file = stat_of(tid, number);
    return file.st_ino ^ (uint64_t)file.st_dev << 32;
}

bool descriptor_is_socket(pid_t tid, int number)
{
    return S_ISSOCK(stat_of(tid, number).st_mode);
}

static int option_of(int socket, int option)
{
    int value;
    socklen_t size = sizeof value;
    return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 ? value : -1;
}

static uint64_t timeout_of(int socket, int option)
{
    struct timeval length;
    socklen_t size = sizeof length;
    if (getsockopt(socket, SOL_SOCKET, option, &length, &size) != 0 ||
        length.tv_sec >= LONGEST_TIMEOUT_SECONDS)
        return 0;
    return length.tv_sec * SECOND + length.tv_usec * MICROSECOND;
}

/*
 * Before Linux 6.9 only a process has one, and that shows no descriptors once its leader has ended.
 */
static int open_pidfd(pid_t tid)
{
    const int of_thread = O_EXCL; /* PIDFD_THREAD */
    struct status status;
    int fd = (int)syscall(SYS_pidfd_open, tid, of_thread);
    return fd < 0 && procfs_status(tid, &status) ? (int)syscall(SYS_pidfd_open, status.pid, 0) : fd;
}

struct descriptor descriptor_examine(pid_t tid, int number)
{
    mode_t mode = stat_of(tid, number).st_mode;
    /* Closing a copy of a file's descriptor can flush it, and take the error that comes of that. */
    if (!(S_ISSOCK(mode) || S_ISFIFO(mode) || S_ISCHR(mode)))
        return (struct descriptor){0};
    AUTO_FD int process = open_pidfd(tid);
    AUTO_FD int copy = (int)syscall(SYS_pidfd_getfd, process, number, 0);
    if (copy < 0)
        return (struct descriptor){0};
    bool blocks = !(fcntl(copy, F_GETFL) & O_NONBLOCK);
    bool is_terminal = S_ISCHR(mode) && isatty(copy);
    if (!S_ISSOCK(mode))
        return (struct descriptor){.is_terminal = is_terminal,
                                   .is_stream = blocks && (S_ISFIFO(mode) || is_terminal)};
    return (struct descriptor){.is_socket = true,
                               .is_local = option_of(copy, SO_DOMAIN) == AF_UNIX,
                               .is_stream = blocks && option_of(copy, SO_TYPE) == SOCK_STREAM,
                               .receiving_timeout = timeout_of(copy, SO_RCVTIMEO),
                               .sending_timeout = timeout_of(copy, SO_SNDTIMEO)};
}

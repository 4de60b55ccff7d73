/* The names of the constants that libc's functions take. Their values are the same in a target. */
#include "debuginfo/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#define IS(constant)                                \
    {                                               \
#constant, (uint64_t)(constant), UINT64_MAX \
    }
#define BIT(constant)                     \
    {                                     \
#constant, (constant), (constant) \
    }
#define FIELD(constant, mask)         \
    {                                 \
#constant, (constant), (mask) \
    }

#define NAMED(name_, flags, ...)                                                           \
    {                                                                                      \
        .kind = CTYPE_ENUM, .name = #name_, .size = sizeof(int), .alignment = sizeof(int), \
        .is_signed = !(flags), .is_flags = (flags),                                        \
        .enumerators = (const struct enumerator[]){__VA_ARGS__},                           \
        .count = COUNT(((const struct enumerator[]){__VA_ARGS__}))                         \
    }
#define CHOICE(name, ...) NAMED(name, false, __VA_ARGS__)
#define FLAGS(name, ...) NAMED(name, true, __VA_ARGS__)

enum {
    SOCKET_TYPE = 0xf
};

static const struct ctype sets[] = {
    {.kind = CTYPE_INTEGER,
     .name = "char",
     .size = sizeof(int),
     .is_signed = true,
     .is_character = true},
    {.kind = CTYPE_INTEGER, .name = "octal", .size = sizeof(int), .display = DISPLAY_OCTAL},
    FLAGS(open, FIELD(O_RDONLY, O_ACCMODE), FIELD(O_WRONLY, O_ACCMODE), FIELD(O_RDWR, O_ACCMODE),
          BIT(O_CREAT), BIT(O_EXCL), BIT(O_NOCTTY), BIT(O_TRUNC), BIT(O_APPEND), BIT(O_NONBLOCK),
          BIT(O_SYNC), FIELD(O_DSYNC, O_SYNC), BIT(O_ASYNC), BIT(O_DIRECT), BIT(O_TMPFILE),
          FIELD(O_DIRECTORY, O_TMPFILE), BIT(O_NOFOLLOW), BIT(O_NOATIME), BIT(O_CLOEXEC),
          BIT(O_PATH)),
    FLAGS(descriptor, BIT(O_NONBLOCK), BIT(O_DIRECT), BIT(O_CLOEXEC)),
    CHOICE(directory, IS(AT_FDCWD)),
    FLAGS(at, BIT(AT_SYMLINK_NOFOLLOW), BIT(AT_SYMLINK_FOLLOW), BIT(AT_NO_AUTOMOUNT),
          BIT(AT_EMPTY_PATH), BIT(AT_STATX_FORCE_SYNC), BIT(AT_STATX_DONT_SYNC)),
    FLAGS(unlink, BIT(AT_REMOVEDIR)),
    FLAGS(eaccess, BIT(AT_SYMLINK_NOFOLLOW), BIT(AT_EACCESS), BIT(AT_EMPTY_PATH)),
    FLAGS(access, IS(F_OK), BIT(R_OK), BIT(W_OK), BIT(X_OK)),
    CHOICE(seek, IS(SEEK_SET), IS(SEEK_CUR), IS(SEEK_END), IS(SEEK_DATA), IS(SEEK_HOLE)),
    CHOICE(fcntl, IS(F_DUPFD), IS(F_GETFD), IS(F_SETFD), IS(F_GETFL), IS(F_SETFL), IS(F_GETLK),
           IS(F_SETLK), IS(F_SETLKW), IS(F_SETOWN), IS(F_GETOWN), IS(F_DUPFD_CLOEXEC),
           IS(F_SETPIPE_SZ), IS(F_GETPIPE_SZ)),
    CHOICE(buffering, IS(_IOFBF), IS(_IOLBF), IS(_IONBF)),
    FLAGS(protection, IS(PROT_NONE), BIT(PROT_READ), BIT(PROT_WRITE), BIT(PROT_EXEC)),
    FLAGS(mapping, FIELD(MAP_SHARED, MAP_TYPE), FIELD(MAP_PRIVATE, MAP_TYPE), BIT(MAP_FIXED),
          BIT(MAP_ANONYMOUS), BIT(MAP_GROWSDOWN), BIT(MAP_DENYWRITE), BIT(MAP_LOCKED),
          BIT(MAP_NORESERVE), BIT(MAP_POPULATE), BIT(MAP_STACK), BIT(MAP_HUGETLB)),
    CHOICE(advice, IS(MADV_NORMAL), IS(MADV_RANDOM), IS(MADV_SEQUENTIAL), IS(MADV_WILLNEED),
           IS(MADV_DONTNEED), IS(MADV_FREE), IS(MADV_DONTFORK), IS(MADV_HUGEPAGE),
           IS(MADV_NOHUGEPAGE), IS(MADV_DONTDUMP)),
    CHOICE(signal, IS(SIGHUP), IS(SIGINT), IS(SIGQUIT), IS(SIGILL), IS(SIGTRAP), IS(SIGABRT),
           IS(SIGBUS), IS(SIGFPE), IS(SIGKILL), IS(SIGUSR1), IS(SIGSEGV), IS(SIGUSR2), IS(SIGPIPE),
           IS(SIGALRM), IS(SIGTERM), IS(SIGCHLD), IS(SIGCONT), IS(SIGSTOP), IS(SIGTSTP),
           IS(SIGTTIN), IS(SIGTTOU), IS(SIGURG), IS(SIGXCPU), IS(SIGXFSZ), IS(SIGVTALRM),
           IS(SIGPROF), IS(SIGWINCH), IS(SIGIO), IS(SIGPWR), IS(SIGSYS)),
    CHOICE(masking, IS(SIG_BLOCK), IS(SIG_UNBLOCK), IS(SIG_SETMASK)),
    FLAGS(wait, BIT(WNOHANG), BIT(WUNTRACED), BIT(WCONTINUED)),
    CHOICE(locale, IS(LC_CTYPE), IS(LC_NUMERIC), IS(LC_TIME), IS(LC_COLLATE), IS(LC_MONETARY),
           IS(LC_MESSAGES), IS(LC_ALL)),
    CHOICE(clock, IS(CLOCK_REALTIME), IS(CLOCK_MONOTONIC), IS(CLOCK_PROCESS_CPUTIME_ID),
           IS(CLOCK_THREAD_CPUTIME_ID), IS(CLOCK_MONOTONIC_RAW), IS(CLOCK_REALTIME_COARSE),
           IS(CLOCK_MONOTONIC_COARSE), IS(CLOCK_BOOTTIME)),
    CHOICE(limit, IS(RLIMIT_CPU), IS(RLIMIT_FSIZE), IS(RLIMIT_DATA), IS(RLIMIT_STACK),
           IS(RLIMIT_CORE), IS(RLIMIT_NPROC), IS(RLIMIT_NOFILE), IS(RLIMIT_MEMLOCK), IS(RLIMIT_AS)),
    FLAGS(loading, BIT(RTLD_LAZY), BIT(RTLD_NOW), BIT(RTLD_NOLOAD), BIT(RTLD_DEEPBIND),
          BIT(RTLD_GLOBAL), BIT(RTLD_NODELETE)),
    CHOICE(family, IS(AF_UNSPEC), IS(AF_UNIX), IS(AF_INET), IS(AF_INET6), IS(AF_NETLINK),
           IS(AF_PACKET)),
    FLAGS(socket, FIELD(SOCK_STREAM, SOCKET_TYPE), FIELD(SOCK_DGRAM, SOCKET_TYPE),
          FIELD(SOCK_RAW, SOCKET_TYPE), FIELD(SOCK_SEQPACKET, SOCKET_TYPE), BIT(SOCK_NONBLOCK),
          BIT(SOCK_CLOEXEC)),
    FLAGS(message, BIT(MSG_OOB), BIT(MSG_PEEK), BIT(MSG_TRUNC), BIT(MSG_DONTWAIT), BIT(MSG_WAITALL),
          BIT(MSG_NOSIGNAL), BIT(MSG_MORE), BIT(MSG_CMSG_CLOEXEC)),
    CHOICE(shutdown, IS(SHUT_RD), IS(SHUT_WR), IS(SHUT_RDWR)),
    CHOICE(epoll, IS(EPOLL_CTL_ADD), IS(EPOLL_CTL_DEL), IS(EPOLL_CTL_MOD)),
    CHOICE(error, IS(EPERM), IS(ENOENT), IS(ESRCH), IS(EINTR), IS(EIO), IS(ENXIO), IS(E2BIG),
           IS(ENOEXEC), IS(EBADF), IS(ECHILD), IS(EAGAIN), IS(ENOMEM), IS(EACCES), IS(EFAULT),
           IS(EBUSY), IS(EEXIST), IS(EXDEV), IS(ENODEV), IS(ENOTDIR), IS(EISDIR), IS(EINVAL),
           IS(ENFILE), IS(EMFILE), IS(ENOTTY), IS(EFBIG), IS(ENOSPC), IS(ESPIPE), IS(EROFS),
           IS(EPIPE), IS(EDOM), IS(ERANGE), IS(EDEADLK), IS(ENAMETOOLONG), IS(ENOSYS),
           IS(ENOTEMPTY), IS(ELOOP), IS(ENODATA), IS(EOVERFLOW), IS(ENOTSUP), IS(EADDRINUSE),
           IS(ECONNRESET), IS(ENOTCONN), IS(ETIMEDOUT), IS(ECONNREFUSED), IS(EINPROGRESS)),
};

const struct ctype *libc_constants(struct bytes name)
{
    for (size_t i = 0; i < COUNT(sets); i++)
        if (name.len == strlen(sets[i].name) && memcmp(name.data, sets[i].name, name.len) == 0)
            return &sets[i];
    return NULL;
}

/*
 * Usage: waits MILLISECONDS CALL... One thread for each call waits in it, the main thread in the
 * first. Every wait must time out, or with 0 be ended by the request, and none may be interrupted.
 */
#include "target.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    BULK = 1 << 20,
    MOST_WAITS = 32
};

static int limit; /* in milliseconds */
static struct timespec span;

/* Each wait watches `ends[0]`. To end it, the other end is written to and read from. */
struct wait {
    const struct kind *kind;
    int ends[2], semaphore;
    pthread_t thread;
};

static int watch(struct wait *wait)
{
    int epoll = epoll_create1(0);
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, wait->ends[0], &(struct epoll_event){EPOLLIN}) == 0);
    return epoll;
}

static bool in_epoll_wait(struct wait *wait)
{
    return epoll_wait(watch(wait), &(struct epoll_event){0}, 1, limit ?: -1) == !limit;
}

static bool in_epoll_pwait(struct wait *wait)
{
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGWINCH);
    return epoll_pwait(watch(wait), &(struct epoll_event){0}, 1, limit ?: -1, &mask) == !limit;
}

static bool in_poll(struct wait *wait)
{
    return poll(&(struct pollfd){wait->ends[0], POLLIN}, 1, limit ?: -1) == !limit;
}

static bool in_pselect(struct wait *wait)
{
    fd_set set;
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGRTMIN);
    FD_ZERO(&set);
    FD_SET(wait->ends[0], &set);
    return pselect(FD_SETSIZE, &set, NULL, NULL, limit ? &span : NULL, &mask) == !limit;
}

static bool in_sigtimedwait(struct wait *wait)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    int got = sigtimedwait(&set, NULL, limit ? &span : NULL);
    return wait && limit ? got == -1 && errno == EAGAIN : got == SIGRTMIN;
}

static bool in_nanosleep(struct wait *wait)
{
    return wait && nanosleep(&span, NULL) == 0;
}

static bool in_futex(struct wait *wait)
{
    return syscall(SYS_futex, wait->ends, FUTEX_WAIT, wait->ends[0], &span) == -1 &&
           errno == ETIMEDOUT;
}

static bool in_io_getevents(struct wait *wait)
{
    aio_context_t context = 0;
    struct io_event event;
    if (syscall(SYS_io_setup, 1, &context) != 0)
        return in_nanosleep(wait);
    return syscall(SYS_io_getevents, context, 1, 1, &event, &span) == 0;
}

static bool in_semtimedop(struct wait *wait)
{
    int result = semtimedop(wait->semaphore, &(struct sembuf){0, -1, 0}, 1, limit ? &span : NULL);
    return limit ? result == -1 && errno == EAGAIN : result == 0;
}

static bool in_read(struct wait *wait)
{
    return read(wait->ends[0], &(char){0}, 1) == 1;
}

static bool in_timed_recv(struct wait *wait)
{
    struct timeval timeout = {limit ? span.tv_sec : 1000, span.tv_nsec / 1000};
    REQUIRE(setsockopt(wait->ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    ssize_t got = recv(wait->ends[0], &(char){0}, 1, 0);
    return limit ? got == -1 && errno == EAGAIN : got == 1;
}

/* These two have done part of their work, and would return a short count. */

static bool in_bulk_write(struct wait *wait)
{
    static char bulk[BULK];
    return write(wait->ends[0], bulk, BULK) == BULK;
}

static bool in_recv_all(struct wait *wait)
{
    REQUIRE(write(wait->ends[1], "", 1) == 1);
    return recv(wait->ends[0], (char[2]){0}, 2, MSG_WAITALL) == 2;
}

#define KIND(name)       \
    {                    \
#name, in_##name \
    }
static const struct kind {
    const char *name;
    bool (*waits_well)(struct wait *wait);
} kinds[] = {KIND(epoll_wait),   KIND(epoll_pwait), KIND(poll),       KIND(pselect),
             KIND(sigtimedwait), KIND(nanosleep),   KIND(futex),      KIND(io_getevents),
             KIND(semtimedop),   KIND(read),        KIND(timed_recv), KIND(bulk_write),
             KIND(recv_all)};

static void end_wait(struct wait *wait)
{
    static char bulk[BULK];
    REQUIRE(write(wait->ends[1], "", 1) == 1);
    if (wait->kind->waits_well == in_bulk_write)
        recv(wait->ends[1], bulk, BULK, MSG_WAITALL);
    else if (wait->kind->waits_well == in_sigtimedwait)
        kill(getpid(), SIGRTMIN);
    else if (wait->kind->waits_well == in_semtimedop)
        semop(wait->semaphore, &(struct sembuf){0, 1, 0}, 1);
}

TRACED long traced_after_wait(long index)
{
    return index + 1;
}

static struct wait waits[MOST_WAITS];
static int wait_count;

static long milliseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *do_wait(void *which)
{
    struct wait *wait = which;
    long began = milliseconds_now();
    errno = 0;
    bool good = wait->kind->waits_well(wait);
    int error = errno;
    long took = milliseconds_now() - began;
    traced_after_wait(wait - waits);
    if (wait->semaphore >= 0)
        semctl(wait->semaphore, 0, IPC_RMID);
    shutdown(wait->ends[0], SHUT_WR);
    print_line("%s %s %ld", wait->kind->name,
               good             ? "good"
               : error == EINTR ? "interrupted"
                                : "wrong",
               took);
    return NULL;
}

static void *end_waits_on_request(void *unused)
{
    read_request();
    for (int i = 0; i < wait_count; i++)
        end_wait(&waits[i]);
    return unused;
}

int main(int argc, char **argv)
{
    limit = atoi(argv[1]);
    span = (struct timespec){limit / 1000, limit % 1000 * 1000000L};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGRTMIN);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    for (; wait_count < argc - 2; wait_count++) {
        struct wait *wait = &waits[wait_count];
        for (wait->kind = kinds; strcmp(wait->kind->name, argv[wait_count + 2]) != 0;)
            wait->kind++;
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, wait->ends) == 0);
        wait->semaphore =
            wait->kind->waits_well == in_semtimedop ? semget(IPC_PRIVATE, 1, 0600) : -1;
        if (wait_count > 0)
            pthread_create(&wait->thread, NULL, do_wait, wait);
    }
    if (!limit)
        pthread_create(&waits[0].thread, NULL, end_waits_on_request, NULL);
    print_line("ready %d", getpid());
    do_wait(&waits[0]);
    for (int i = 1; i < wait_count; i++)
        pthread_join(waits[i].thread, NULL);
    print_line("ok");
    while (read_request())
        continue;
    return 0;
}

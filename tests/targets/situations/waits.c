/*
 * Usage: waits MILLISECONDS CALL... One thread for each call waits in it, the main thread in the
 * first. Every wait must time out, or with 0 be ended by the request, and none may be interrupted.
 * A child reads that request, so that one call makes a program with one thread.
 */
#include "target.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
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

static bool in_raw_epoll(struct wait *wait)
{
    return syscall(SYS_epoll_wait, watch(wait), &(struct epoll_event){0}, 1, limit ?: -1) == !limit;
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

static int listen_on_loopback(struct sockaddr_in *place)
{
    *place = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, (struct sockaddr *)place, sizeof *place) == 0 &&
            listen(listener, 0) == 0);
    REQUIRE(getsockname(listener, (struct sockaddr *)place, &(socklen_t){sizeof *place}) == 0);
    return listener;
}

/* The first connection fills the queue of a listener that accepts none. */
static bool in_timed_connect(struct wait *wait)
{
    struct sockaddr_in place;
    struct timeval timeout = {span.tv_sec, span.tv_nsec / 1000};
    int listener = listen_on_loopback(&place);
    int second = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&place, sizeof place) == 0);
    REQUIRE(poll(&(struct pollfd){listener, POLLIN}, 1, -1) == 1);
    REQUIRE(setsockopt(second, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0);
    return wait && connect(second, (struct sockaddr *)&place, sizeof place) == -1 &&
           errno == EINPROGRESS;
}

/* These have done part of their work, and would return a short count. */

static unsigned bulk[BULK / sizeof(unsigned)];
static struct iovec pieces[] = {
    {bulk, 4}, {bulk + 1, BULK / 2}, {bulk, 0}, {bulk + 1 + COUNT_OF(bulk) / 2, BULK / 2 - 4}};

static bool in_bulk_write(struct wait *wait)
{
    return write(wait->ends[0], bulk, BULK) == BULK;
}

static bool in_bulk_late(struct wait *wait)
{
    size_t done = 0;
    for (ssize_t sent;
         (sent = send(wait->ends[0], (char *)bulk + done, BULK - done, MSG_DONTWAIT)) > 0;)
        done += sent;
    return write(wait->ends[0], (char *)bulk + done, BULK - done) == (ssize_t)(BULK - done);
}

static bool in_bulk_pipe(struct wait *wait)
{
    return writev(wait->ends[0], pieces, COUNT_OF(pieces)) == BULK;
}

static bool in_bulk_terminal(struct wait *wait)
{
    return in_bulk_write(wait);
}

static bool in_bulk_sendmsg(struct wait *wait)
{
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = COUNT_OF(pieces)};
    return sendmsg(wait->ends[0], &message, 0) == BULK;
}

/* Its peer shuts down, which gives the count so far and no SIGPIPE. */
static bool in_broken_write(struct wait *wait)
{
    sigset_t pending;
    ssize_t done = write(wait->ends[0], bulk, BULK);
    sigpending(&pending);
    return done > 0 && done < BULK && !sigismember(&pending, SIGPIPE);
}

/* Its peer closes with data unread, an error that is kept for the next call. */
static bool in_reset_recv(struct wait *wait)
{
    char got[2];
    REQUIRE(write(wait->ends[1], "a", 1) == 1 && write(wait->ends[0], "a", 1) == 1);
    close(wait->ends[1]);
    return recv(wait->ends[0], got, 2, MSG_WAITALL) == 1 && recv(wait->ends[0], got, 1, 0) == -1 &&
           errno == ECONNRESET;
}

static void do_nothing(int number)
{
    (void)number;
}

/* A handler ends it, though that asks for restarts. It must be the first. */
static bool in_alarmed_write(struct wait *wait)
{
    signal(SIGUSR1, do_nothing);
    ssize_t done = write(wait->ends[0], bulk, BULK);
    return done > 0 && done < BULK;
}

static bool in_recv_all(struct wait *wait)
{
    REQUIRE(write(wait->ends[1], "a", 1) == 1);
    char got[3] = "";
    return recv(wait->ends[0], got, 2, MSG_WAITALL) == 2 && !strcmp(got, "ab");
}

TRACED long traced_meanwhile(long count)
{
    return count + 1;
}

/* No wait: each of its hits lets it take a signal that has woken another thread. */
static bool in_busy(struct wait *wait)
{
    for (long count = 0; poll(&(struct pollfd){wait->ends[0], POLLIN}, 1, 0) != 1;)
        count = traced_meanwhile(count);
    return true;
}

#define KIND(name)       \
    {                    \
#name, in_##name \
    }
static const struct kind {
    const char *name;
    bool (*waits_well)(struct wait *wait);
} kinds[] = {KIND(epoll_wait),   KIND(epoll_pwait), KIND(poll),          KIND(pselect),
             KIND(sigtimedwait), KIND(nanosleep),   KIND(futex),         KIND(io_getevents),
             KIND(semtimedop),   KIND(read),        KIND(timed_recv),    KIND(bulk_write),
             KIND(recv_all),     KIND(bulk_pipe),   KIND(bulk_terminal), KIND(bulk_sendmsg),
             KIND(broken_write), KIND(raw_epoll),   KIND(reset_recv),    KIND(alarmed_write),
             KIND(bulk_late),    KIND(busy),        KIND(timed_connect)};

static void open_ends(struct wait *wait)
{
    int *ends = wait->ends;
    struct termios raw = {0};
    cfmakeraw(&raw);
    if (wait->kind->waits_well == in_bulk_terminal) {
        REQUIRE(openpty(&ends[1], &ends[0], NULL, &raw, NULL) == 0);
    } else if (wait->kind->waits_well == in_bulk_pipe ||
               wait->kind->waits_well == in_alarmed_write) {
        int both[2];
        REQUIRE(pipe(both) == 0);
        ends[0] = both[1], ends[1] = both[0];
    } else if (wait->kind->waits_well == in_reset_recv) {
        struct sockaddr_in place;
        int listener = listen_on_loopback(&place);
        ends[0] = socket(AF_INET, SOCK_STREAM, 0);
        REQUIRE(connect(ends[0], (struct sockaddr *)&place, sizeof place) == 0);
        ends[1] = accept(listener, NULL, NULL);
    } else {
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    }
}

static void take_bulk(int from)
{
    static char got[BULK];
    ssize_t size = 1;
    size_t done = 0;
    while (done < BULK && (size = read(from, got + done, BULK - done)) > 0)
        done += size;
    if (memcmp(got, bulk, done) != 0)
        print_line("bulk garbled 0");
}

static void end_wait(struct wait *wait)
{
    if (!strncmp(wait->kind->name, "bulk", 4))
        take_bulk(wait->ends[1]);
    else if (wait->kind->waits_well == in_broken_write)
        shutdown(wait->ends[1], SHUT_RD);
    else if (wait->kind->waits_well == in_reset_recv)
        close(wait->ends[1]);
    else if (wait->kind->waits_well == in_alarmed_write)
        kill(getppid(), SIGUSR1);
    else if (wait->kind->waits_well == in_sigtimedwait)
        kill(getppid(), SIGRTMIN);
    else if (wait->kind->waits_well == in_semtimedop)
        semop(wait->semaphore, &(struct sembuf){0, 1, 0}, 1);
    else
        send(wait->ends[1], "b", 1, 0);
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
    if (!good)
        close(wait->ends[0]); /* or the child would wait for the rest */
    print_line("%s %s %ld", wait->kind->name,
               good             ? "good"
               : error == EINTR ? "interrupted"
                                : "wrong",
               took);
    return NULL;
}

static void end_waits_on_request(void)
{
    for (int i = 0; i < wait_count; i++)
        close(waits[i].ends[0]);
    read_request();
    for (int i = 0; i < wait_count; i++)
        end_wait(&waits[i]);
    _exit(0);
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
        open_ends(wait);
        wait->semaphore =
            wait->kind->waits_well == in_semtimedop ? semget(IPC_PRIVATE, 1, 0600) : -1;
    }
    for (unsigned i = 0; i < COUNT_OF(bulk); i++)
        bulk[i] = i;
    pid_t child = limit ? 0 : fork();
    if (!limit && !child)
        end_waits_on_request();
    for (int i = 1; i < wait_count; i++)
        pthread_create(&waits[i].thread, NULL, do_wait, &waits[i]);
    print_line("ready %d", getpid());
    do_wait(&waits[0]);
    for (int i = 1; i < wait_count; i++)
        pthread_join(waits[i].thread, NULL);
    if (child)
        waitpid(child, NULL, 0);
    print_line("ok");
    while (read_request())
        continue;
    return 0;
}

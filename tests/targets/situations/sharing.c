/*
 * Usage: sharing KIND [SOCKET]. The first request starts a call that blocks. At the second, the
 * main thread does something to that call's descriptor, and requires what would come of it
 * untraced.
 */
#include "target.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

static int ends[2]; /* the call is on the second */
static char bulk[1 << 20];
static ssize_t result;
static int failure;
static pthread_t caller;

TRACED void traced_after_wait(void)
{
}

static void *in_write(void *unused)
{
    result = write(ends[1], bulk, sizeof bulk);
    return unused;
}

static void *in_recv(void *unused)
{
    result = recv(ends[1], bulk, 1, 0);
    failure = errno;
    return unused;
}

static void set_timeout(int socket, long seconds)
{
    struct timeval timeout = {seconds, 0};
    REQUIRE(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
}

static void begin(void *call(void *))
{
    REQUIRE(pthread_create(&caller, NULL, call, NULL) == 0);
    REQUIRE(next_request());
}

static void begin_recv(long seconds)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    set_timeout(ends[1], seconds);
    begin(in_recv);
}

/* Under a tracer the count can be short, but it must be true, and the file gets nothing. */
static void replaced_pipe(void)
{
    static char taken[sizeof bulk];
    struct stat file;
    ssize_t total = 0;
    REQUIRE(pipe(ends) == 0);
    begin(in_write);
    REQUIRE(dup2(memfd_create("log", 0), ends[1]) == ends[1]);
    for (ssize_t size; (size = read(ends[0], taken, sizeof taken)) > 0;)
        total += size;
    pthread_join(caller, NULL);
    REQUIRE(result == total && fstat(ends[1], &file) == 0 && file.st_size == 0);
}

static void replace_socket(bool sends)
{
    int others[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, others) == 0 && send(others[0], "n", 1, 0) == 1);
    REQUIRE(dup2(others[1], ends[1]) == ends[1]);
    REQUIRE(!sends || send(ends[0], "o", 1, 0) == 1);
    pthread_join(caller, NULL);
    REQUIRE(recv(others[1], &(char){0}, 1, MSG_DONTWAIT) == 1);
}

static void replaced_socket(void)
{
    begin_recv(1000);
    replace_socket(true);
    REQUIRE(result == 1 && bulk[0] == 'o');
}

static void replaced_and_timed_out(void)
{
    begin_recv(1);
    replace_socket(false);
    REQUIRE(result == -1 && failure == EAGAIN);
}

static void shut_and_closed(void)
{
    begin_recv(1000);
    REQUIRE(shutdown(ends[1], SHUT_RDWR) == 0 && close(ends[1]) == 0);
    pthread_join(caller, NULL);
    REQUIRE(result == 0);
}

/* With no other thread. It is another process that takes what comes. */
static void contested(void)
{
    set_timeout(ends[1], 1);
    print_line("waiting");
    in_recv(NULL);
    REQUIRE(result == -1 && failure == EAGAIN);
}

int main(int argc, char **argv)
{
#define KIND(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {KIND(replaced_pipe), KIND(replaced_socket), KIND(replaced_and_timed_out),
                 KIND(shut_and_closed), KIND(contested)};
    size_t i = 0;
    REQUIRE(argc >= 2);
    while (strcmp(kinds[i].name, argv[1]) != 0)
        REQUIRE(++i < COUNT_OF(kinds));
    ends[1] = argc > 2 ? atoi(argv[2]) : -1;
    while (next_request())
        kinds[i].run();
    return 0;
}

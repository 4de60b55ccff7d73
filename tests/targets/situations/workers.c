/*
 * A server that forks. The request "fork" adds an idle worker inside a traced call, and prints its
 * pid; any other has the master and each worker make a call. The argument is how many to start
 * with.
 */
#include "hazard.h"

#include <sys/epoll.h>
#include <sys/socket.h>

static struct worker {
    pid_t pid;
    int channel;
} workers[32];
static int worker_count;

static void work(int channel, bool polls)
{
    int epoll = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, channel, &event) == 0);
    for (char byte = 0;; call_leaf(1)) {
        REQUIRE(write(channel, &byte, 1) == 1);
        REQUIRE(!polls || epoll_wait(epoll, &event, 1, -1) == 1);
        if (read(channel, &byte, 1) == 0)
            _exit(0);
    }
}

TRACED long traced_fork(long x)
{
    REQUIRE(x);
    return fork();
}

static pid_t add_worker(void)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = CALL(traced_fork, fresh_number());
    close(ends[child != 0]);
    if (child == 0) {
        for (int i = 0; i < worker_count; i++)
            close(workers[i].channel);
        work(ends[1], worker_count % 2);
    }
    REQUIRE(read(ends[0], &(char){0}, 1) == 1);
    workers[worker_count++] = (struct worker){child, ends[0]};
    return child;
}

SCENARIO(server)
{
    for (int left = atoi(arguments[0]); left > 0; left--)
        add_worker();
    ledger->len = 0;
    while (next_round()) {
        if (strcmp(request, "fork") == 0) {
            print_line("%d", add_worker());
            continue;
        }
        call_leaf(1);
        for (int i = 0; i < worker_count; i++)
            REQUIRE(write(workers[i].channel, "", 1) == 1 &&
                    read(workers[i].channel, &(char){0}, 1) == 1);
    }
    for (int i = 0; i < worker_count; i++) {
        close(workers[i].channel);
        REQUIRE(status_of(workers[i].pid) == 0);
    }
}

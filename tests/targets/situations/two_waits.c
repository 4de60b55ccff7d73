/*
 * Usage: two_waits epoll_wait|recv SOCKET. Waits for a byte, computes for a while, and says how
 * many milliseconds the same wait then took to time out.
 */
#include "target.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

enum {
    TIMEOUT = 500,
    WORK = 100
};

static long milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

TRACED void traced_after_wait(void)
{
}

static bool has_byte(int epoll, int socket)
{
    return (epoll < 0 || epoll_wait(epoll, &(struct epoll_event){0}, 1, TIMEOUT) == 1) &&
           recv(socket, &(char){0}, 1, 0) == 1;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    int socket = atoi(argv[2]), epoll = strcmp(argv[1], "recv") ? epoll_create1(0) : -1;
    struct timeval timeout = {0, TIMEOUT * 1000};
    REQUIRE(setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    REQUIRE(epoll < 0 ||
            epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN}) == 0);
    while (next_request()) {
        print_line("first");
        while (!has_byte(epoll, socket))
            continue;
        long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + WORK;
        while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < end)
            continue;
        print_line("second");
        long began = milliseconds(CLOCK_MONOTONIC);
        REQUIRE(!has_byte(epoll, socket));
        print_line("%ld", milliseconds(CLOCK_MONOTONIC) - began);
    }
    return 0;
}

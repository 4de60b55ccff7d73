// A thread waits on a socket with a timeout. The request cancels it, which must unwind its stack.
#include "target.h"

#include <pthread.h>
#include <sys/socket.h>

static int ends[2];

struct Farewell {
    ~Farewell()
    {
        print_line("unwound");
    }
};

static void *wait_for_nothing(void *)
{
    Farewell farewell;
    char byte;
    recv(ends[0], &byte, 1, 0);
    return nullptr;
}

extern "C" TRACED void traced_after_wait()
{
}

int main()
{
    timeval timeout = {1000, 0};
    pthread_t thread;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    REQUIRE(pthread_create(&thread, nullptr, wait_for_nothing, nullptr) == 0);
    while (next_request()) {
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
}

/*
 * Run where its children get a new PID namespace. The first of them has no memory left and is no
 * zombie yet: its exit waits for the second to be reaped.
 */
#include "target.h"

#include <signal.h>
#include <sys/wait.h>

TRACED long serve(long number)
{
    return number + 1;
}

static pid_t idle_child(void)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    while (!child)
        pause();
    return child;
}

int main(void)
{
    pid_t first = idle_child(), second = idle_child();
    kill(first, SIGKILL);
    REQUIRE(waitid(P_PID, second, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    while (next_request())
        serve(request_number());
    return 0;
}

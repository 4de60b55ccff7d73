/* Usage: churn threads|forks. For a request N, starts N of them, each of which makes one call. */
#include "target.h"

#include <pthread.h>
#include <sys/wait.h>

static volatile long visits; /* without which the function would be shorter than a jump */

TRACED void *visit(void *token)
{
    visits++;
    return token;
}

int main(int argc, char **argv)
{
    bool forks = argc > 1 && strcmp(argv[1], "forks") == 0;
    while (next_request()) {
        for (long left = request_number(); left > 0; left--) {
            if (forks) {
                int status;
                if (fork() == 0)
                    _exit(visit(argv) != argv);
                REQUIRE(wait(&status) > 0 && status == 0);
            } else {
                pthread_t thread;
                void *result;
                REQUIRE(pthread_create(&thread, NULL, visit, argv) == 0);
                REQUIRE(pthread_join(thread, &result) == 0 && result == argv);
            }
        }
    }
    return 0;
}

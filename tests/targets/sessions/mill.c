/* Four threads each call step() argv[1] times, as fast as they can. */
#include "target.h"

#include <pthread.h>

TRACED long step(long number)
{
    return number + 1;
}

static void *grind(void *count)
{
    for (long number = 0; number < *(long *)count;)
        number = step(number);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    long count = strtol(argv[1], NULL, 10);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        REQUIRE(pthread_create(&threads[i], NULL, grind, &count) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

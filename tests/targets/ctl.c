/* Each word of a request is a call: to libptracer-ctl, or with a number to step(). Also C++. */
#include "target.h"

#include <pthread.h>
#include <ptracer-ctl.h>

TRACED long step(long number)
{
    return number + 1;
}

static void *obey(void *context)
{
    const char *word = (const char *)context;
    static char long_text[2 * PTRACER_MARK_MAX];
    errno = EDOM;
    if (strcmp(word, "start") == 0)
        ptracer_start();
    else if (strcmp(word, "stop") == 0)
        ptracer_stop();
    else if (strcmp(word, "open") == 0)
        ptracer_session_start();
    else if (strcmp(word, "close") == 0)
        ptracer_session_stop();
    else if (strcmp(word, "null") == 0)
        ptracer_mark(NULL);
    else if (strcmp(word, "long") == 0)
        ptracer_mark((char *)memset(long_text, 'x', sizeof long_text - 1));
    else if (*word >= '0' && *word <= '9')
        step(strtol(word, NULL, 10));
    else
        ptracer_mark(word);
    REQUIRE(errno == EDOM);
    return NULL;
}

int main(void)
{
    while (next_request())
        for (char *rest = request, *word; (word = strtok_r(rest, " ", &rest));) {
            pthread_t thread;
            if (*word != '&') /* which asks for another thread */
                obey(word);
            else
                REQUIRE(!pthread_create(&thread, NULL, obey, word + 1) &&
                        !pthread_join(thread, NULL));
        }
    return 0;
}

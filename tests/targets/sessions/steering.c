/* Steers its own trace. Each request is a call of libptracer-ctl, or else a number for step(). */
#include "target.h"

#include <ptracer-ctl.h>

TRACED long step(long number)
{
    return number;
}

int main(void)
{
    while (next_request()) {
        for (char *rest = request, *word; (word = strsep(&rest, " "));) {
            if (strcmp(word, "start") == 0)
                ptracer_start();
            else if (strcmp(word, "stop") == 0)
                ptracer_stop();
            else if (strcmp(word, "open") == 0)
                ptracer_session_start();
            else if (strcmp(word, "close") == 0)
                ptracer_session_stop();
            else if (*word == '#')
                ptracer_mark(word + 1);
            else
                step(strtol(word, NULL, 10));
        }
    }
    return 0;
}

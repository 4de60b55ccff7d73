#include "base/spawn.h"

#include <errno.h>
#include <signal.h>

struct error *spawn_thread(void *run(void *), void *context, pthread_t *out)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(out, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return failure ? error_errno("cannot start a thread") : NULL;
}

#include "engine/seize.h"

#include "base/clock.h"
#include "engine/family.h"
#include "tracee/permission.h"
#include "tracee/tracee.h"

#include <errno.h>

#define PATIENCE (10 * SECOND)

/* Sets `unsettled` if the thread was free, and so can have made another since the listing. */
static struct error *seize_thread(struct process *process, pid_t tid, bool *unsettled)
{
    struct status status;
    if (tracee_seize(tid)) {
        thread_new(process, tid);
        *unsettled = true;
        return NULL;
    }
    int number = errno;
    if (number == EBUSY)
        return error_numbered(EPERM, "it is stuck in an exec");
    bool exists = procfs_status(tid, &status);
    /* A thread that one of ours has made is ours already, and its parent will tell of it. */
    if (exists && status.tracer == gettid())
        return NULL;
    if (exists && procfs_is_alive(tid))
        return permission_explain(tid, number);
    *unsettled |= tid != process->pid; /* the first stays listed when it has ended */
    return NULL;
}

/* A listing can skip threads while others end, so the last two must agree. */
struct error *seize_threads(struct process *process)
{
    pid_list tids = {0};
    struct error *err = NULL;
    uint64_t deadline = clock_now() + PATIENCE;
    for (size_t before = SIZE_MAX; !err; before = tids.len) {
        bool unsettled = false;
        procfs_threads(process->pid, &tids);
        for (size_t i = 0; i < tids.len && !err; i++)
            if (!map_get(&process->space->engine->threads, tids.items[i]))
                err = seize_thread(process, tids.items[i], &unsettled);
        if (!unsettled && tids.len == before)
            break;
        if (!err && clock_now() > deadline)
            err = error_new("its threads come and go faster than they can be seized");
    }
    vec_free(&tids);
    return err;
}

#include "session/pids.h"

bool pids_include(const pid_list *pids, pid_t pid)
{
    vec_foreach(each, pids)
        if (*each == pid)
            return true;
    return false;
}

/* False if the process has ended. Its main thread alone may have. */
static bool status_if_alive(pid_t pid, struct status *out)
{
    return procfs_status(pid, out) && (out->state != 'Z' || procfs_live_thread(pid));
}

bool pid_is_at_large(pid_t pid)
{
    struct status status;
    return status_if_alive(pid, &status) && status.tracer != gettid();
}

/* This process, or the one that waits for it to go into the background. */
static bool is_ours(pid_t pid)
{
    if (pid != getppid())
        return pid == getpid();
    SCOPED(buffer) struct buffer theirs = {0};
    SCOPED(buffer) struct buffer ours = {0};
    procfs_read(pid, "cmdline", &theirs);
    procfs_read(getpid(), "cmdline", &ours);
    return theirs.len && theirs.len == ours.len && memcmp(theirs.items, ours.items, ours.len) == 0;
}

/* Whether any thread of the process may have a child. It spares most attaches the search below. */
static bool may_have_children(pid_t pid)
{
    SCOPED(buffer) struct buffer children = {0};
    pid_list threads = {0};
    bool may = !procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.len && !may; i++)
        may = !procfs_read(threads.items[i], "children", &children) || children.len;
    vec_free(&threads);
    return may;
}

/* Not every kernel has those lists, so this asks each process for its parent. */
void pids_add_descendants(pid_list *pids)
{
    bool is_needed = false;
    vec_foreach(pid, pids)
        is_needed = is_needed || may_have_children(*pid);
    if (!is_needed)
        return;

    struct kin {
        pid_t pid, parent;
    };
    VEC(struct kin) all = {0};
    pid_list processes = {0};
    procfs_processes(&processes);
    vec_foreach(pid, &processes) {
        struct status status;
        if (!is_ours(*pid) && status_if_alive(*pid, &status))
            vec_push(&all, (struct kin){*pid, status.parent});
    }
    vec_free(&processes);

    for (size_t i = 0; i < pids->len; i++)
        vec_foreach(kin, &all)
            if (kin->parent == pids->items[i] && !pids_include(pids, kin->pid))
                vec_push(pids, kin->pid);
    vec_free(&all);
}

#include "tracee/procfs.h"

#include "base/clock.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

bool procfs_read(pid_t tid, const char *file, struct buffer *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, file);
    out->len = 0;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    for (;;) {
        vec_reserve(out, 4096);
        ssize_t got = read(fd, out->items + out->len, out->cap - out->len - 1);
        out->len += got > 0 ? (size_t)got : 0;
        out->items[out->len] = 0;
        if (got <= 0)
            return got == 0;
    }
}

/* What follows `key`, which starts with a newline so that a thread's name cannot match. */
static const char *field(const struct buffer *text, const char *key)
{
    const char *at = strstr((const char *)text->items, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), " \t:") : "";
}

static uint64_t number(const struct buffer *text, const char *key, int base)
{
    return strtoull(field(text, key), NULL, base);
}

static void read_ids(const char *text, unsigned ids[3])
{
    char *rest = (char *)text;
    for (size_t i = 0; i < 3; i++)
        ids[i] = (unsigned)strtoul(rest, &rest, 10);
}

bool procfs_status(pid_t tid, struct status *out)
{
    SCOPED(buffer) struct buffer text = {0};
    if (!procfs_read(tid, "status", &text))
        return false;
    *out = (struct status){
        .state = *field(&text, "\nState:"),
        .pid = (pid_t)number(&text, "\nTgid:", 10),
        .parent = (pid_t)number(&text, "\nPPid:", 10),
        .tracer = (pid_t)number(&text, "\nTracerPid:", 10),
        .blocked = number(&text, "\nSigBlk:", 16),
        .ignored = number(&text, "\nSigIgn:", 16),
        .caught = number(&text, "\nSigCgt:", 16),
        .capabilities = number(&text, "\nCapEff:", 16),
        .sleeps = number(&text, "\nvoluntary_ctxt_switches:", 10),
        .threads = (unsigned)number(&text, "\nThreads:", 10),
        .locks_memory = number(&text, "\nVmLck:", 10),
        .seccomp_mode = (unsigned)number(&text, "\nSeccomp:", 10),
        .seccomp_filters = (unsigned)number(&text, "\nSeccomp_filters:", 10),
        .shadow_stack = !strncmp(field(&text, "_Thread_features:"), "shstk", 5),
    };
    read_ids(field(&text, "\nUid:"), out->uids);
    read_ids(field(&text, "\nGid:"), out->gids);
    return true;
}

bool procfs_is_alive(pid_t tid)
{
    struct status status;
    return procfs_status(tid, &status) && status.state != 'Z' && status.state != 'X';
}

bool procfs_name(pid_t tid, char name[THREAD_NAME_SIZE])
{
    SCOPED(buffer) struct buffer text = {0};
    if (!procfs_read(tid, "comm", &text) || !text.len)
        return false;
    snprintf(name, THREAD_NAME_SIZE, "%.*s", (int)text.len - 1, (const char *)text.items);
    return true;
}

static bool list_ids(const char *path, pid_list *out)
{
    out->len = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (isdigit((unsigned char)entry->d_name[0]))
            vec_push(out, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(directory);
    return true;
}

bool procfs_threads(pid_t pid, pid_list *out)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_ids(path, out);
}

void procfs_processes(pid_list *out)
{
    list_ids("/proc", out);
}

bool procfs_has_open(pid_t tid, const char *name)
{
    char path[32], link[64];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    for (struct dirent *entry; !found && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, link, sizeof link);
        found = length == (ssize_t)strlen(name) && memcmp(link, name, length) == 0;
    }
    closedir(folder);
    return found;
}

pid_t procfs_live_thread(pid_t pid)
{
    if (procfs_is_alive(pid))
        return pid;
    pid_list threads = {0};
    pid_t found = 0;
    procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.len && !found; i++)
        found = procfs_is_alive(threads.items[i]) ? threads.items[i] : 0;
    vec_free(&threads);
    return found;
}

bool procfs_blocked_call(pid_t tid, struct blocked_call *out)
{
    SCOPED(buffer) struct buffer text = {0};
    if (!procfs_read(tid, "syscall", &text))
        return false;
    char *rest;
    out->number = strtol((char *)text.items, &rest, 10);
    if (rest == (char *)text.items || out->number < 0)
        return false;
    for (size_t i = 0; i < COUNT(out->arguments); i++)
        out->arguments[i] = strtoull(rest, &rest, 16);
    out->sp = strtoull(rest, &rest, 16);
    out->pc = strtoull(rest, NULL, 16);
    return true;
}

bool procfs_schedule(pid_t tid, struct schedule *out)
{
    SCOPED(buffer) struct buffer text = {0};
    if (!procfs_read(tid, "schedstat", &text))
        return false;
    char *rest;
    out->running = strtoull((char *)text.items, &rest, 10);
    out->queued = strtoull(rest, NULL, 10);
    return true;
}

static int processor_of(pid_t tid)
{
    enum {
        FIELDS_FROM_NAME_TO_PROCESSOR = 37
    };
    SCOPED(buffer) struct buffer text = {0};
    const char *at = procfs_read(tid, "stat", &text) ? strrchr((char *)text.items, ')') : NULL;
    for (int i = 0; at && i < FIELDS_FROM_NAME_TO_PROCESSOR; i++)
        at = strchr(at + 1, ' ');
    return at ? (int)strtol(at, NULL, 10) : -1;
}

/* The clocks can be seconds apart, so a thread that moves between the readings gives none. */
bool procfs_last_ran(pid_t tid, struct processor_time *out)
{
    SCOPED(buffer) struct buffer text = {0};
    out->processor = processor_of(tid);
    if (out->processor < 0 || !procfs_read(tid, "sched", &text))
        return false;
    char *rest;
    out->nanoseconds = strtoull(field(&text, "\nse.exec_start"), &rest, 10) * MILLISECOND;
    if (*rest != '.')
        return false;
    out->nanoseconds += strtoull(rest + 1, NULL, 10);
    return out->nanoseconds && processor_of(tid) == out->processor;
}

#include "session/targets.h"

#include "base/file.h"

#include <dirent.h>
#include <glob.h>
#include <stdio.h>

enum {
    MAX_COMMAND_LINE = 4096,
    MAX_PROC_FILE = 4 << 20,
};

void targets_free(struct targets *targets)
{
    map_foreach(entry, &targets->threads)
        free(entry->value);
    map_free(&targets->threads);
    vec_foreach(warning, &targets->warnings)
        free(*warning);
    vec_free(&targets->warnings);
    vec_free(&targets->pids);
    vec_free(&targets->images);
    vec_free(&targets->search_order);
    free(targets->title);
    free(targets->started_as);
    free(targets->command_line);
}

void targets_add_image(struct targets *targets, struct image *image, enum image_role role)
{
    bool is_first = role == ROLE_EXECUTABLE && !targets->images.len;
    vec_push(&targets->images,
             (struct known_image){image, role, .alias = is_first ? targets->started_as : NULL});
    size_t place = role == ROLE_EXECUTABLE ? 0 : targets->search_order.len;
    vec_insert(&targets->search_order, place, image);
}

struct known_image *targets_find_image(const struct targets *targets, const struct image *image)
{
    struct known_image *known = targets->images.items;
    while (known->image != image)
        known++;
    return known;
}

bool targets_add_warning(struct targets *targets, const char *text)
{
    vec_foreach(warning, &targets->warnings)
        if (strcmp(*warning, text) == 0)
            return false;
    if (targets->warnings.len == MAX_WARNINGS) {
        free(targets->warnings.items[0]);
        vec_remove(&targets->warnings, 0);
    }
    vec_push(&targets->warnings, xstrdup(text));
    return true;
}

void targets_name_thread(struct targets *targets, pid_t pid, pid_t tid, const char *name)
{
    struct known_thread *thread = map_get(&targets->threads, tid);
    if (!thread) {
        thread = NEW(struct known_thread);
        map_put(&targets->threads, tid, thread);
    }
    thread->pid = pid;
    thread->tid = tid;
    snprintf(thread->name, sizeof thread->name, "%s", name);
}

/* Leaves `out` empty if the process has gone. */
static void proc_read(pid_t pid, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    error_free(file_read(path, MAX_PROC_FILE, out));
}

void targets_describe(struct targets *targets, char *const program[])
{
    SCOPED(buffer) struct buffer pids = {0};
    vec_foreach(pid, &targets->pids)
        buffer_printf(&pids, "%s%d", pids.len ? "," : "", *pid);
    targets->title = xstrdup(program ? program[0] : buffer_text(&pids));

    SCOPED(buffer) struct buffer name = {0};
    if (program)
        buffer_add_text(&name, basename(program[0]));
    else
        proc_read(targets->pids.items[0], "comm", &name);
    targets->started_as = xstrndup(buffer_text(&name), strcspn(buffer_text(&name), "\n"));

    SCOPED(buffer) struct buffer line = {0};
    for (char *const *word = program; word && *word; word++)
        buffer_add(&line, *word, strlen(*word) + 1);
    if (!program)
        proc_read(targets->pids.items[0], "cmdline", &line);
    while (line.len && !vec_last(&line))
        line.len--;
    vec_foreach(byte, &line)
        *byte = *byte ? *byte : ' ';
    targets->command_line = xstrndup(buffer_text(&line), MAX_COMMAND_LINE);
}

bool pids_include(const struct pids *pids, pid_t pid)
{
    vec_foreach(each, pids)
        if (*each == pid)
            return true;
    return false;
}

/* The number after `label` in the process's status, or -1 if the process has ended. */
static pid_t status_pid(pid_t pid, const char *label)
{
    SCOPED(buffer) struct buffer status = {0};
    proc_read(pid, "status", &status);
    const char *text = buffer_text(&status);
    const char *field = strstr(text, label);
    bool has_ended = strstr(text, "\nState:\tZ") && strstr(text, "\nThreads:\t1\n");
    return field && !has_ended ? (pid_t)strtol(field + strlen(label), NULL, 10) : -1;
}

bool pid_is_at_large(pid_t pid)
{
    pid_t tracer = status_pid(pid, "\nTracerPid:");
    return tracer >= 0 && tracer != gettid();
}

/* This process, or the one that waits for it to go into the background. */
static bool is_ours(pid_t pid)
{
    if (pid != getppid())
        return pid == getpid();
    SCOPED(buffer) struct buffer theirs = {0};
    SCOPED(buffer) struct buffer ours = {0};
    proc_read(pid, "cmdline", &theirs);
    proc_read(getpid(), "cmdline", &ours);
    return theirs.len && theirs.len == ours.len && memcmp(theirs.items, ours.items, ours.len) == 0;
}

/* Whether any thread of the process may have a child. It spares most attaches the search below. */
static bool may_have_children(pid_t pid)
{
    AUTO_FREE char *pattern = xasprintf("/proc/%d/task/*/children", pid);
    glob_t lists = {0};
    bool may = glob(pattern, GLOB_NOSORT, NULL, &lists) != 0;
    for (size_t i = 0; i < lists.gl_pathc && !may; i++) {
        SCOPED(buffer) struct buffer children = {0};
        error_free(file_read(lists.gl_pathv[i], MAX_PROC_FILE, &children));
        may = children.len;
    }
    globfree(&lists);
    return may;
}

/* Not every kernel has those lists, so this asks each process for its parent. */
void pids_add_descendants(struct pids *pids)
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
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !is_ours(pid))
            vec_push(&all, (struct kin){pid, status_pid(pid, "\nPPid:")});
    }
    closedir(proc);

    for (size_t i = 0; i < pids->len; i++)
        vec_foreach(kin, &all)
            if (kin->parent == pids->items[i] && !pids_include(pids, kin->pid))
                vec_push(pids, kin->pid);
    vec_free(&all);
}

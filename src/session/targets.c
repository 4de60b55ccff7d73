#include "session/targets.h"

#include "tracee/procfs.h"

#include <stdio.h>

enum {
    MAX_COMMAND_LINE = 4096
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
        procfs_read(targets->pids.items[0], "comm", &name);
    targets->started_as = xstrndup(buffer_text(&name), strcspn(buffer_text(&name), "\n"));

    SCOPED(buffer) struct buffer line = {0};
    for (char *const *word = program; word && *word; word++)
        buffer_add(&line, *word, strlen(*word) + 1);
    if (!program)
        procfs_read(targets->pids.items[0], "cmdline", &line);
    while (line.len && !vec_last(&line))
        line.len--;
    vec_foreach(byte, &line)
        *byte = *byte ? *byte : ' ';
    targets->command_line = xstrndup(buffer_text(&line), MAX_COMMAND_LINE);
}

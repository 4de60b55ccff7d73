#include "session/archive.h"

#include "base/clock.h"
#include "base/say.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

char *base_resolve(const char *base)
{
    AUTO_FREE char *for_directory = xstrdup(base);
    AUTO_FREE char *for_name = xstrdup(base);
    AUTO_FREE char *directory = realpath(dirname(for_directory), NULL);
    if (!directory)
        return xstrdup(base); /* creating the session says what is wrong */
    return xasprintf("%s/%s", directory[1] ? directory : "", basename(for_name));
}

void archive_free(struct archive *archive)
{
    vec_foreach(session, &archive->finished)
        free(session->path);
    vec_free(&archive->finished);
    free(archive->base);
}

struct error *archive_create(const struct archive *archive, enum store_form form,
                             const char *command_line, struct store **out)
{
    struct store_options options = {archive->base, form, clock_now(), command_line};
    return store_create(&options, out);
}

/* 0 if nothing is there. An inode's number is soon used again, so its time of birth counts too. */
static uint64_t identity_of(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0)
        return 0;
    bool has_birth = status.stx_mask & STATX_BTIME;
    uint64_t parts[] = {status.stx_ino, has_birth ? status.stx_btime.tv_sec : 0,
                        has_birth ? status.stx_btime.tv_nsec : 0};
    return map_hash(parts, sizeof parts) | 1;
}

struct closing {
    struct store *store;
    struct tape *tape;
    uint64_t end_ts;
};

static struct error *close_job(void *context)
{
    AUTO_FREE struct closing *closing = context;
    if (closing->tape)
        tape_play(closing->tape, closing->store);
    return store_close(closing->store, closing->end_ts);
}

void archive_finish(struct archive *archive, struct store *store, struct tape *tape,
                    uint64_t end_ts)
{
    const char *path = store_path(store);
    struct finished_session session = {
        .path = xstrdup(path),
        .events = tape ? tape_totals(tape).events : store_totals(store).events,
        .lost = tape ? tape_totals(tape).lost : store_totals(store).lost,
        .identity = identity_of(path),
    };
    vec_push(&archive->finished, session);
    archive->session_count++;
    archive->events += session.events;
    archive->lost += session.lost;

    struct closing closing = {store, tape, end_ts};
    worker_add(archive->worker, close_job, xmemdup(&closing, sizeof closing));
}

struct deletion {
    VEC(struct finished_session) sessions;
};

/* A session that cannot be deleted is no reason to stop recording. */
static struct error *delete_job(void *context)
{
    AUTO_FREE struct deletion *deletion = context;
    vec_foreach(session, &deletion->sessions) {
        if (session->identity && identity_of(session->path) == session->identity)
            say_error(error_wrap(store_delete(session->path), "--keep"));
        free(session->path);
    }
    vec_free(&deletion->sessions);
    return NULL;
}

void archive_prune(struct archive *archive, bool is_open)
{
    if (!archive->keep || archive->finished.len + is_open <= archive->keep)
        return;
    size_t count = archive->finished.len + is_open - archive->keep;
    struct finished_session *sessions = archive->finished.items;
    struct deletion *deletion = NEW(struct deletion);
    for (size_t i = 0; i < count; i++)
        vec_push(&deletion->sessions, sessions[i]);
    archive->finished.len -= count;
    memmove(sessions, sessions + count, archive->finished.len * sizeof *sessions);
    worker_add(archive->worker, delete_job, deletion);
}

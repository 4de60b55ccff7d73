#include "session/archive.h"

#include "base/clock.h"
#include "formats/store/folder.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

/* Roughly what a store's thread and compressor take. */
enum {
    STORE_WEIGHT = 256 << 10
};

struct archived {
    struct archive *archive;
    struct store *store;
    struct tape *tape;
    uint64_t end_ts;

    /* Under the lock. */
    struct session_row row; /* with no path until it is placed */
    uint64_t identity; /* of the directory, so that --keep never deletes another in its place */
    bool is_refused, is_finished;
};

char *base_resolve(const char *base)
{
    AUTO_FREE char *for_directory = xstrdup(base);
    AUTO_FREE char *for_name = xstrdup(base);
    AUTO_FREE char *directory = realpath(dirname(for_directory), NULL);
    if (!directory)
        return xstrdup(base); /* creating the session says what is wrong */
    return xasprintf("%s/%s", directory[1] ? directory : "", basename(for_name));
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

void session_rows_free(struct session_rows *rows)
{
    vec_foreach(row, rows)
        free(row->path);
    vec_free(rows);
}

static void archived_free(struct archived *session)
{
    free(session->row.path);
    free(session);
}

void archive_init(struct archive *archive, char *base, int bell)
{
    *archive = (struct archive){base, worker_new(bell), .lock = PTHREAD_MUTEX_INITIALIZER};
}

void archive_free(struct archive *archive)
{
    worker_free(archive->worker);
    vec_foreach(session, &archive->sessions)
        archived_free(*session);
    vec_free(&archive->sessions);
    vec_free(&archive->unfinished);
    error_free(archive->mishaps.placing);
    error_free(archive->mishaps.closing);
    error_free(archive->mishaps.deleting);
    free(archive->base);
}

static void place_job(void *context)
{
    struct archived *session = context;
    struct archive *archive = session->archive;
    struct error *err = store_place(session->store);
    const char *path = store_path(session->store);
    uint64_t identity = path ? identity_of(path) : 0;

    pthread_mutex_lock(&archive->lock);
    archive->mishaps.placing = error_first(archive->mishaps.placing, err);
    session->is_refused = !path;
    if (path) {
        session->row.path = xstrdup(path);
        session->identity = identity;
        vec_push(&archive->sessions, session);
    }
    pthread_mutex_unlock(&archive->lock);
}

struct error *archive_create(struct archive *archive, const char *command_line, struct store **out)
{
    struct store_options options = {archive->base, archive->form, clock_now(), command_line};
    TRY(store_new(&options, out));
    struct archived *session = NEW(struct archived);
    *session = (struct archived){archive, .store = *out};
    vec_push(&archive->unfinished, session);
    archive->placing = worker_add(archive->worker, place_job, session, 0);
    return NULL;
}

static struct archived *unfinished_find(const struct archive *archive, const struct store *store)
{
    struct archived **session = archive->unfinished.items;
    while ((*session)->store != store)
        session++;
    return *session;
}

static void close_job(void *context)
{
    struct archived *session = context;
    struct archive *archive = session->archive;
    if (session->tape)
        tape_play(session->tape, session->store);
    struct error *err = store_close(session->store, session->end_ts);
    if (session->is_refused) {
        error_free(err);
        archived_free(session);
        return;
    }
    pthread_mutex_lock(&archive->lock);
    archive->mishaps.closing = error_first(archive->mishaps.closing, err);
    archive->totals.sessions++;
    archive->totals.events += session->row.events;
    archive->totals.lost += session->row.lost;
    archive->totals.kept++;
    pthread_mutex_unlock(&archive->lock);
}

void archive_finish(struct archive *archive, struct store *store, struct tape *tape,
                    uint64_t end_ts)
{
    struct archived *session = unfinished_find(archive, store);
    vec_remove_value(&archive->unfinished, session);
    session->tape = tape;
    session->end_ts = end_ts;
    pthread_mutex_lock(&archive->lock);
    session->row.events = tape ? tape_totals(tape).events : store_totals(store).events;
    session->row.lost = tape ? tape_totals(tape).lost : store_totals(store).lost;
    session->is_finished = true;
    pthread_mutex_unlock(&archive->lock);
    size_t weight = STORE_WEIGHT + store_backlog(store) + (tape ? tape_size(tape) : 0);
    worker_add(archive->worker, close_job, session, weight);
}

void archive_discard(struct archive *archive, struct store *store)
{
    worker_wait(archive->worker, UINT64_MAX);
    struct archived *session = unfinished_find(archive, store);
    vec_remove_value(&archive->unfinished, session);
    vec_remove_value(&archive->sessions, session);
    archived_free(session);
    store_discard(store);
}

struct pruning {
    struct archive *archive;
    uint64_t keep;
};

/* Only the newest sessions can be unclosed, and only the worker changes the list. */
static void prune_job(void *context)
{
    AUTO_FREE struct pruning *pruning = context;
    struct archive *archive = pruning->archive;
    while (archive->sessions.len > pruning->keep && archive->totals.kept) {
        struct archived *oldest = archive->sessions.items[0];
        struct error *err = NULL;
        if (oldest->identity && identity_of(oldest->row.path) == oldest->identity)
            err = error_wrap(folder_delete(oldest->row.path), "--keep");
        pthread_mutex_lock(&archive->lock);
        archive->mishaps.deleting = error_first(archive->mishaps.deleting, err);
        vec_remove(&archive->sessions, 0);
        archive->totals.kept--;
        pthread_mutex_unlock(&archive->lock);
        archived_free(oldest);
    }
}

void archive_prune(struct archive *archive)
{
    struct pruning pruning = {archive, archive->keep};
    if (archive->keep)
        worker_add(archive->worker, prune_job, xmemdup(&pruning, sizeof pruning), 0);
}

bool archive_is_placing(const struct archive *archive)
{
    return !worker_has_done(archive->worker, archive->placing);
}

bool archive_has_refused(struct archive *archive, const struct store *store)
{
    pthread_mutex_lock(&archive->lock);
    bool is_refused = unfinished_find(archive, store)->is_refused;
    pthread_mutex_unlock(&archive->lock);
    return is_refused;
}

const char *archive_path(struct archive *archive, const struct store *store)
{
    pthread_mutex_lock(&archive->lock);
    const char *path = unfinished_find(archive, store)->row.path;
    pthread_mutex_unlock(&archive->lock);
    return path ? path : archive->base;
}

void archive_list(struct archive *archive, size_t most, struct session_rows *out)
{
    pthread_mutex_lock(&archive->lock);
    size_t count = archive->sessions.len;
    while (count && !archive->sessions.items[count - 1]->is_finished)
        count--;
    for (size_t i = count > most ? count - most : 0; i < count; i++) {
        struct session_row row = archive->sessions.items[i]->row;
        row.path = xstrdup(row.path);
        vec_push(out, row);
    }
    pthread_mutex_unlock(&archive->lock);
}

struct archive_totals archive_totals(struct archive *archive)
{
    pthread_mutex_lock(&archive->lock);
    struct archive_totals totals = archive->totals;
    pthread_mutex_unlock(&archive->lock);
    return totals;
}

struct mishaps archive_take_mishaps(struct archive *archive)
{
    pthread_mutex_lock(&archive->lock);
    struct mishaps mishaps = archive->mishaps;
    archive->mishaps = (struct mishaps){0};
    pthread_mutex_unlock(&archive->lock);
    return mishaps;
}

#include "formats/store/spool.h"

#include "base/file.h"
#include "base/spawn.h"

enum {
    MAX_QUEUED_BYTES = 12 << 20,
    MAX_SPARES = 2,
    RATIO_UNIT = 1024,
};

struct spool {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;

    /* Under the lock. */
    struct batch *first, *last;
    VEC(struct batch *) spares;
    struct error *failure;
    bool is_connected, finishing;

    /* Changed under the lock, and read without it. */
    _Atomic uint64_t queued, written;
    _Atomic uint64_t ratio; /* of bytes on disk to bytes in a batch, in RATIO_UNITs */

    /* The thread's own, once it is connected. */
    int fd;
    enum store_form form;
    bool failed;
    ZSTD_CCtx *zstd;
    struct part parts[PART_COUNT];
    struct buffer chunks;
    uint64_t events;
};

static bool pack(struct spool *spool, const struct batch *batch)
{
    spool->chunks.len = 0;
    struct chunk_header header = {.kind = CHUNK_NOTES, .first_event = spool->events};
    if (batch->notes.len &&
        !chunk_put(&spool->chunks, header, &(struct part){.bytes = batch->notes}, 1, spool->zstd))
        return false;
    if (!batch->header.events)
        return true;
    header = batch->header;
    header.kind = CHUNK_EVENTS;
    header.first_event = spool->events;
    spool->events += header.events;
    batch_pack(batch, spool->parts);
    return chunk_put(&spool->chunks, header, spool->parts, PART_COUNT, spool->zstd);
}

static struct error *write_batch(struct spool *spool, const struct batch *batch, size_t *wrote)
{
    if (spool->form == STORE_BINARY && !pack(spool, batch))
        return error_new("cannot compress a chunk");
    struct bytes bytes = buffer_bytes(spool->form == STORE_BINARY ? &spool->chunks : &batch->notes);
    struct error *err = file_write(spool->fd, bytes);
    if (err && ftruncate(spool->fd, (off_t)spool->written) != 0)
        return error_wrap(err, "its last chunk is cut short");
    *wrote = err ? 0 : bytes.len;
    return err;
}

static struct batch *next_batch(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    while (!spool->is_connected || (!spool->first && !spool->finishing))
        pthread_cond_wait(&spool->changed, &spool->lock);
    struct batch *batch = spool->first;
    if (batch)
        spool->first = batch->next;
    pthread_mutex_unlock(&spool->lock);
    return batch;
}

static void *spool_run(void *context)
{
    struct spool *spool = context;
    for (struct batch *batch; (batch = next_batch(spool));) {
        size_t size = batch_size(batch), wrote = 0;
        bool has_events = batch->header.events > 0;
        struct error *err = spool->failed ? NULL : write_batch(spool, batch, &wrote);
        spool->failed |= err != NULL;
        batch_reset(batch);

        pthread_mutex_lock(&spool->lock);
        spool->failure = error_first(spool->failure, err);
        spool->queued -= size;
        spool->written += wrote;
        if (has_events && wrote < size)
            spool->ratio = wrote * RATIO_UNIT / size + 1;
        if (spool->spares.len < MAX_SPARES)
            vec_push(&spool->spares, TAKE(batch));
        pthread_cond_broadcast(&spool->changed);
        pthread_mutex_unlock(&spool->lock);
        if (batch)
            batch_free(batch);
    }
    return NULL;
}

static void spool_free(struct spool *spool)
{
    vec_foreach(spare, &spool->spares)
        batch_free(*spare);
    vec_free(&spool->spares);
    for (size_t i = 0; i < PART_COUNT; i++)
        part_free(&spool->parts[i]);
    buffer_free(&spool->chunks);
    ZSTD_freeCCtx(spool->zstd);
    free(spool);
}

struct error *spool_start(enum store_form form, size_t size, struct spool **out)
{
    struct spool *spool = NEW(struct spool);
    *spool = (struct spool){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .written = size,
                            .ratio = form == STORE_JSON ? RATIO_UNIT : RATIO_UNIT / 3,
                            .form = form,
                            .zstd = ZSTD_createCCtx()};
    struct error *err = spool->zstd ? spawn_thread(spool_run, spool, &spool->thread)
                                    : error_new("no memory is left for compression");
    if (err)
        spool_free(spool);
    else
        *out = spool;
    return err;
}

void spool_connect(struct spool *spool, int fd)
{
    pthread_mutex_lock(&spool->lock);
    spool->fd = fd;
    spool->failed = fd < 0;
    spool->is_connected = true;
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
}

struct batch *spool_swap(struct spool *spool, struct batch *full)
{
    pthread_mutex_lock(&spool->lock);
    while (spool->queued > MAX_QUEUED_BYTES)
        pthread_cond_wait(&spool->changed, &spool->lock);
    full->next = NULL;
    *(spool->first ? &spool->last->next : &spool->first) = full;
    spool->last = full;
    spool->queued += batch_size(full);
    struct batch *empty = spool->spares.len ? vec_pop(&spool->spares) : NULL;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_broadcast(&spool->changed);
    return empty ?: NEW(struct batch);
}

struct error *spool_failure(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct error *err = TAKE(spool->failure);
    pthread_mutex_unlock(&spool->lock);
    return err;
}

size_t spool_backlog(const struct spool *spool)
{
    return spool->queued;
}

uint64_t spool_estimate(const struct spool *spool, size_t unsent)
{
    return spool->written + (spool->queued + unsent) * spool->ratio / RATIO_UNIT;
}

struct error *spool_finish(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->finishing = true;
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    pthread_join(spool->thread, NULL);
    struct error *err = spool->failure;
    spool_free(spool);
    return err;
}

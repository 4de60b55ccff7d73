#include "session/worker.h"

#include "base/clock.h"
#include "base/spawn.h"
#include "base/vec.h"

#include <sys/eventfd.h>

enum {
    ALWAYS_QUEUED = 8, /* whatever they weigh: one job can hold a whole flight recorder */
    MAX_WEIGHT = 64 << 20,
    LEAST_WEIGHT = 64 << 10,
};

struct task {
    worker_job *job;
    void *context;
    size_t weight;
};

struct worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    int bell;
    bool has_thread, is_ending;
    VEC(struct task) tasks; /* the first stays while it runs */
    size_t weight;
    _Atomic ticket added, done;
};

/* The lock is held, but for the job itself. */
static void run_first(struct worker *worker)
{
    struct task task = worker->tasks.items[0];
    pthread_mutex_unlock(&worker->lock);
    task.job(task.context);
    pthread_mutex_lock(&worker->lock);
    vec_remove(&worker->tasks, 0);
    worker->weight -= task.weight;
    worker->done++;
    pthread_cond_broadcast(&worker->changed);
    eventfd_write(worker->bell, 1);
}

static void *work(void *context)
{
    struct worker *worker = context;
    pthread_mutex_lock(&worker->lock);
    while (worker->tasks.len || !worker->is_ending) {
        if (worker->tasks.len)
            run_first(worker);
        else
            pthread_cond_wait(&worker->changed, &worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

struct worker *worker_new(int bell)
{
    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .bell = bell};
    return worker;
}

void worker_free(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->is_ending = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    vec_free(&worker->tasks);
    free(worker);
}

ticket worker_add(struct worker *worker, worker_job *job, void *context, size_t weight)
{
    if (!worker->has_thread) {
        AUTO(error) struct error *err = spawn_thread(work, worker, &worker->thread);
        worker->has_thread = !err;
    }
    pthread_mutex_lock(&worker->lock);
    while (worker->tasks.len >= ALWAYS_QUEUED && worker->weight >= MAX_WEIGHT)
        pthread_cond_wait(&worker->changed, &worker->lock);
    vec_push(&worker->tasks, (struct task){job, context, LEAST_WEIGHT + weight});
    worker->weight += vec_last(&worker->tasks).weight;
    worker->added++;
    if (worker->has_thread)
        pthread_cond_broadcast(&worker->changed);
    else
        run_first(worker);
    pthread_mutex_unlock(&worker->lock);
    return worker->added;
}

ticket worker_last(const struct worker *worker)
{
    return worker->added;
}

bool worker_has_done(const struct worker *worker, ticket job)
{
    return worker->done >= job;
}

void worker_wait(struct worker *worker, uint64_t deadline)
{
    struct timespec until = clock_timespec(deadline);
    pthread_mutex_lock(&worker->lock);
    while (worker->tasks.len &&
           !pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &until))
        continue;
    pthread_mutex_unlock(&worker->lock);
}

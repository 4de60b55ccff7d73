#include "session/worker.h"

#include "base/vec.h"

#include <pthread.h>
#include <signal.h>

/* A job can hold a whole flight recorder, so this bounds memory. */
enum {
    MAX_QUEUED = 8
};

struct task {
    worker_job *job;
    void *context;
};

struct worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool has_thread, is_ending;
    VEC(struct task) tasks; /* the first stays while it runs */
    struct error *failure;
};

/* The lock is held, but for the job itself. */
static void run_first(struct worker *worker)
{
    struct task task = worker->tasks.items[0];
    pthread_mutex_unlock(&worker->lock);
    struct error *err = task.job(task.context);
    pthread_mutex_lock(&worker->lock);
    worker->failure = error_first(worker->failure, err);
    vec_remove(&worker->tasks, 0);
    pthread_cond_broadcast(&worker->changed);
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

struct worker *worker_new(void)
{
    struct worker *worker = NEW(struct worker);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    worker->has_thread = pthread_create(&worker->thread, NULL, work, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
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
    error_free(worker->failure);
    vec_free(&worker->tasks);
    free(worker);
}

void worker_add(struct worker *worker, worker_job *job, void *context)
{
    pthread_mutex_lock(&worker->lock);
    while (worker->tasks.len >= MAX_QUEUED)
        pthread_cond_wait(&worker->changed, &worker->lock);
    vec_push(&worker->tasks, (struct task){job, context});
    if (worker->has_thread)
        pthread_cond_broadcast(&worker->changed);
    else
        run_first(worker);
    pthread_mutex_unlock(&worker->lock);
}

void worker_wait(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (worker->tasks.len)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
}

bool worker_is_idle(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool is_idle = !worker->tasks.len;
    pthread_mutex_unlock(&worker->lock);
    return is_idle;
}

struct error *worker_take_failure(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct error *err = TAKE(worker->failure);
    pthread_mutex_unlock(&worker->lock);
    return err;
}

#include "engine/jump/keeper.h"

#include "arch/arch.h"

#include <errno.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    STACK_SIZE = 128 << 10
};

struct keeper {
    struct beacon *beacon;
    pthread_t thread, listener;
    sem_t started;
    int failure;
    atomic_bool was_rung, must_end;

    /* The list is kept out of the shared page, where a target could redirect it. */
    struct robust_list_head head;
    struct robust_list entry;
};

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    struct beacon *beacon = keeper->beacon;
    keeper->entry.next = &keeper->head.list;
    keeper->head.list.next = &keeper->entry;
    keeper->head.futex_offset = (long)((uintptr_t)&beacon->owner - (uintptr_t)&keeper->entry);
    beacon->owner = gettid();
    if (syscall(SYS_set_robust_list, &keeper->head, sizeof keeper->head) != 0)
        keeper->failure = errno;
    sem_post(&keeper->started);

    for (;;) {
        uint32_t bell = __atomic_load_n(&beacon->bell, __ATOMIC_SEQ_CST);
        if (keeper->must_end)
            return NULL;
        if (syscall(SYS_futex, &beacon->bell, FUTEX_WAIT, bell, NULL, NULL, 0) != 0 ||
            keeper->must_end)
            continue;
        keeper_listen(keeper, false);
        keeper->was_rung = true;
        pthread_kill(keeper->listener, SIGCHLD);
    }
}

static int start_thread(struct keeper *keeper)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setsigmask_np(&attributes, &all);
    int failure = pthread_create(&keeper->thread, &attributes, keep, keeper);
    pthread_attr_destroy(&attributes);
    return failure;
}

struct error *keeper_start(int fd, pthread_t listener, struct keeper **out)
{
    void *page = mmap(NULL, ARCH_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return error_errno("cannot map shared memory");
    struct keeper *keeper = NEW(struct keeper);
    keeper->beacon = page;
    keeper->listener = listener;
    sem_init(&keeper->started, 0, 0);
    int failure = start_thread(keeper);
    if (failure) {
        munmap(page, ARCH_PAGE_SIZE);
        free(keeper);
        errno = failure;
        return error_errno("cannot start a thread");
    }
    while (sem_wait(&keeper->started) != 0)
        continue;
    failure = keeper->failure;
    if (failure) {
        keeper_free(keeper);
        errno = failure;
        return error_errno("cannot hold a robust futex");
    }
    *out = keeper;
    return NULL;
}

void keeper_free(struct keeper *keeper)
{
    keeper->must_end = true;
    __atomic_add_fetch(&keeper->beacon->bell, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &keeper->beacon->bell, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
    pthread_join(keeper->thread, NULL);
    sem_destroy(&keeper->started);
    munmap(keeper->beacon, ARCH_PAGE_SIZE);
    free(keeper);
}

void keeper_listen(struct keeper *keeper, bool listens)
{
    /* Every hook reads this line of the cache, so it is not written for nothing. */
    if (__atomic_load_n(&keeper->beacon->dozing, __ATOMIC_RELAXED) != listens)
        __atomic_store_n(&keeper->beacon->dozing, listens, __ATOMIC_SEQ_CST);
}

bool keeper_was_rung(struct keeper *keeper)
{
    return keeper->was_rung && atomic_exchange(&keeper->was_rung, false);
}

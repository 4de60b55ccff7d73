#include "engine/jump/keeper.h"

#include "arch/arch.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    STACK_SIZE = 128 << 10
};

/*
 * The robust list has one distance from each entry to its futex. An entry must not be in shared
 * memory, where a target could redirect it: so it has a private page, just before the beacon's.
 */
struct keeper {
    struct keepers *keepers;
    struct robust_list *entry;
    struct beacon *beacon;
    pthread_t thread;
    unsigned users;
    atomic_bool must_end;
};

static void *keep(void *argument)
{
    struct keeper *keeper = argument;
    for (;;) {
        uint32_t bell = __atomic_load_n(&keeper->beacon->bell, __ATOMIC_SEQ_CST);
        if (keeper->must_end)
            return NULL;
        if (syscall(SYS_futex, &keeper->beacon->bell, FUTEX_WAIT, bell, NULL, NULL, 0) != 0 ||
            keeper->must_end)
            continue;
        keeper_listen(keeper, false);
        keeper->keepers->was_rung = true;
        pthread_kill(keeper->keepers->listener, SIGCHLD);
    }
}

static struct error *start_thread(struct keeper *keeper)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setsigmask_np(&attributes, &all);
    int failure = pthread_create(&keeper->thread, &attributes, keep, keeper);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return failure ? error_errno("ptracer cannot start a thread") : NULL;
}

/* This replaces the C library's list, which only robust mutexes use, and ptracer has none. */
static struct error *start_list(struct keepers *keepers)
{
    keepers->listener = pthread_self();
    keepers->head = (struct robust_list_head){{&keepers->head.list}, ARCH_PAGE_SIZE, NULL};
    if (syscall(SYS_set_robust_list, &keepers->head, sizeof keepers->head) != 0)
        return error_errno("ptracer cannot hold a robust futex");
    return NULL;
}

static void end_list(struct keepers *keepers)
{
    syscall(SYS_set_robust_list, NULL, sizeof keepers->head);
    vec_free(&keepers->all);
}

static struct error *map_beacon(struct keeper *keeper, int fd)
{
    const int writable = PROT_READ | PROT_WRITE;
    char *pages = mmap(NULL, 2 * ARCH_PAGE_SIZE, writable, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return error_errno("ptracer cannot map memory");
    keeper->entry = (struct robust_list *)pages;
    keeper->beacon =
        mmap(pages + ARCH_PAGE_SIZE, ARCH_PAGE_SIZE, writable, MAP_SHARED | MAP_FIXED, fd, 0);
    return keeper->beacon == MAP_FAILED ? error_errno("ptracer cannot map memory") : NULL;
}

struct error *keeper_start(struct keepers *keepers, int fd, struct keeper **out)
{
    if (keepers->all.len + 1 >= ROBUST_LIST_LIMIT)
        return error_new("too many programs have jumps already");
    AUTO_FREE struct keeper *keeper = NEW(struct keeper);
    keeper->keepers = keepers;
    keeper->users = 1;
    struct error *err = keepers->all.len ? NULL : start_list(keepers);
    if (!err)
        err = map_beacon(keeper, fd);
    if (!err)
        err = start_thread(keeper);
    if (err && keeper->entry)
        munmap(keeper->entry, 2 * ARCH_PAGE_SIZE);
    if (err && !keepers->all.len)
        end_list(keepers);
    TRY(err);

    keeper->beacon->owner = gettid();
    keeper->entry->next = keepers->head.list.next;
    __atomic_store_n(&keepers->head.list.next, keeper->entry, __ATOMIC_RELEASE);
    vec_push(&keepers->all, keeper);
    *out = TAKE(keeper);
    return NULL;
}

struct keeper *keeper_share(struct keeper *keeper)
{
    keeper->users++;
    return keeper;
}

void keeper_release(struct keeper *keeper)
{
    if (--keeper->users)
        return;
    struct keepers *keepers = keeper->keepers;
    __atomic_store_n(&keeper->beacon->owner, FUTEX_OWNER_DIED, __ATOMIC_SEQ_CST);
    struct robust_list *before = &keepers->head.list;
    while (before->next != keeper->entry)
        before = before->next;
    before->next = keeper->entry->next;

    keeper->must_end = true;
    __atomic_add_fetch(&keeper->beacon->bell, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &keeper->beacon->bell, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
    pthread_join(keeper->thread, NULL);
    munmap(keeper->entry, 2 * ARCH_PAGE_SIZE);
    vec_remove_value(&keepers->all, keeper);
    free(keeper);
    if (!keepers->all.len)
        end_list(keepers);
}

void keeper_listen(struct keeper *keeper, bool listens)
{
    /* Every tap reads this line of the cache, so it is not written for nothing. */
    if (__atomic_load_n(&keeper->beacon->dozing, __ATOMIC_RELAXED) != listens)
        __atomic_store_n(&keeper->beacon->dozing, listens, __ATOMIC_SEQ_CST);
}

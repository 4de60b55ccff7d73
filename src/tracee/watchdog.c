#include "tracee/watchdog.h"

#include "arch/guard.h"
#include "base/vec.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    JOURNAL_SIZE = 1 << 22
};

struct patch {
    remote_addr address;
    int fd;
    trap_word original;
    _Atomic uint8_t turn; /* from 1; set last, so that half an entry is none */
};

struct journal {
    _Atomic uint32_t used;
    struct patch patches[JOURNAL_SIZE];
};

struct watchdog {
    int pidfd;
    struct journal *journal;
    VEC(journal_entry) unused;
};

static void heal(const struct journal *journal, unsigned turn)
{
    for (uint32_t i = 1; i <= journal->used; i++) {
        const struct patch *patch = &journal->patches[i];
        trap_word found = 0;
        if (patch->turn == turn)
            syscall(SYS_pread64, patch->fd, &found, sizeof found, patch->address);
        if (found == ARCH_TRAP)
            syscall(SYS_pwrite64, patch->fd, &patch->original, sizeof found, patch->address);
    }
}

/* A copy of one thread of a threaded process: it may make system calls, and little else. */
static void watch(const struct journal *journal, pid_t tracer)
{
    uint64_t all = ~UINT64_C(0);
    uint64_t awaited = UINT64_C(1) << (SIGUSR1 - 1);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    syscall(SYS_setsid);
    syscall(SYS_prctl, PR_SET_NAME, "ptracer-watch");
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGUSR1);
    /* The signal comes when the thread ends, which can be a moment before its process does. */
    while (syscall(SYS_getppid) == tracer) {
        siginfo_t info;
        if (syscall(SYS_rt_sigtimedwait, &awaited, &info, NULL, sizeof awaited) > 0 &&
            info.si_pid == tracer)
            break;
    }
    for (unsigned turn = 1; turn <= GUARD_TURNS; turn++)
        heal(journal, turn);
    syscall(SYS_exit, 0);
}

struct error *watchdog_start(struct watchdog **out)
{
    struct journal *journal = mmap(NULL, sizeof *journal, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (journal == MAP_FAILED)
        return error_errno("cannot start the watchdog");
    pid_t tracer = getpid();
    int pidfd = -1;
    long pid = syscall(SYS_clone, CLONE_FILES | CLONE_PIDFD, NULL, &pidfd, NULL, NULL);
    if (pid == 0)
        watch(journal, tracer);
    if (pid < 0) {
        struct error *err = error_errno("cannot start the watchdog");
        munmap(journal, sizeof *journal);
        return err;
    }
    *out = NEW(struct watchdog);
    **out = (struct watchdog){.pidfd = pidfd, .journal = journal};
    return NULL;
}

void watchdog_free(struct watchdog *watchdog)
{
    siginfo_t info;
    syscall(SYS_pidfd_send_signal, watchdog->pidfd, SIGKILL, NULL, 0);
    waitid(P_PIDFD, watchdog->pidfd, &info, WEXITED | __WALL);
    close(watchdog->pidfd);
    munmap(watchdog->journal, sizeof *watchdog->journal);
    vec_free(&watchdog->unused);
    free(watchdog);
}

journal_entry watchdog_note(struct watchdog *watchdog, const struct memory *memory,
                            remote_addr address, trap_word original, unsigned turn)
{
    struct journal *journal = watchdog->journal;
    if (!watchdog->unused.len && journal->used == JOURNAL_SIZE - 1)
        return 0;
    journal_entry entry = watchdog->unused.len ? vec_pop(&watchdog->unused) : ++journal->used;
    struct patch *patch = &journal->patches[entry];
    patch->address = address;
    patch->fd = memory->fd;
    patch->original = original;
    patch->turn = turn + 1;
    return entry;
}

void watchdog_forget(struct watchdog *watchdog, journal_entry entry)
{
    if (!entry)
        return;
    watchdog->journal->patches[entry].turn = 0;
    vec_push(&watchdog->unused, entry);
}

/* What /proc says of threads. Each function returns false if the thread has vanished. */
#pragma once

#include "base/bytes.h"
#include "model/address.h"

#include <sys/types.h>

typedef VEC(pid_t) pid_list;

enum {
    THREAD_NAME_SIZE = 16
};

struct status {
    char state; /* 'R', 'S', 'Z' and so on */
    pid_t pid, parent, tracer;
    uid_t uids[3]; /* real, effective, saved */
    gid_t gids[3];
    uint64_t blocked, ignored, caught; /* signal sets */
    uint64_t capabilities;             /* the effective ones */
    uint64_t sleeps;                   /* voluntary context switches */
    unsigned threads;                  /* of its process */
    unsigned seccomp_mode, seccomp_filters;
    bool shadow_stack;
    bool locks_memory;
};

/** A set that holds one signal. */
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/** Replaces `out` with the thread's own file of that name, followed by a 0 that is not counted. */
bool procfs_read(pid_t tid, const char *file, struct buffer *out);

bool procfs_status(pid_t tid, struct status *out);

/** Nanoseconds, since a thread began. */
struct schedule {
    uint64_t running;
    uint64_t queued; /* ready to run, and waiting for a processor */
};

bool procfs_schedule(pid_t tid, struct schedule *out);

/** Whether the thread exists and has not exited. */
bool procfs_is_alive(pid_t tid);

bool procfs_name(pid_t tid, char name[THREAD_NAME_SIZE]);

/** Replaces `out` with the process's threads, those that have exited too. */
bool procfs_threads(pid_t pid, pid_list *out);

/** Replaces `out` with every process. */
void procfs_processes(pid_list *out);

/** Whether a descriptor is open on a file of that name, which must be short. */
bool procfs_has_open(pid_t tid, const char *name);

/** A thread of the process that has not exited, or 0. */
pid_t procfs_live_thread(pid_t pid);

struct blocked_call {
    long number;
    uint64_t arguments[6];
    remote_addr sp, pc;
};

/** The system call that the thread is blocked in. False, too, if there is none. */
bool procfs_blocked_call(pid_t tid, struct blocked_call *out);

/** A time on the scheduler's clock, which runs differently on each processor. */
struct processor_time {
    int processor;
    uint64_t nanoseconds;
};

/** When the thread last ran. False, too, if the kernel does not say. */
bool procfs_last_ran(pid_t tid, struct processor_time *out);

/*
 * The engine holds the traced processes, keeps probes armed in each of them through fork, exec and
 * dlopen, and turns hits into events.
 *
 * ptrace binds a target to one thread of the tracer, so one thread makes every call here, and the
 * listener runs on it. That thread must end after engine_detach: threads that a stop would disturb
 * are let go by its exit. Another may then ask questions and free the engine. SIGCHLD must be
 * blocked, and not ignored, in the whole process.
 */
#pragma once

#include "base/error.h"
#include "debuginfo/image.h"
#include "model/event.h"

#include <signal.h>

struct condition;
struct engine;
struct launch;
struct plan;
struct probe;

enum image_role {
    ROLE_EXECUTABLE,
    ROLE_LIBRARY,
    ROLE_LOADER,
};

/** Each function but `released` may add and remove probes; that is in force before the thread runs
 * on. */
struct engine_listener {
    void *context;

    /** An image is seen for the first time in any process. It lives as long as the engine. */
    void (*image_found)(void *context, struct image *image, enum image_role role);

    /**
     * An enter, exit, inline or throttled event, with no `definition` and no `depth` yet. A lost
     * event comes once for each channel, with any of its owners.
     */
    void (*hit)(void *context, void *owner, struct event *event);

    /** With `jumps`: many enters and exits at once. */
    void (*hit_series)(void *context, void *owner, struct series *series);

    /** A probe could not be armed, or lost sight of calls, in some process. */
    void (*missed)(void *context, void *owner, const char *reason);

    /** Calls may go unseen, or a process is less safe, for a reason that is no one probe's. */
    void (*warned)(void *context, const char *text);

    /** With `jumps`: the probe is a trap after all, somewhere. At most once for each probe. */
    void (*fell_back)(void *context, void *owner, const char *reason);

    /** Hits take about `percent` of a target's time, and this probe's the most. At most once. */
    void (*slowed)(void *context, void *owner, unsigned percent);

    /** A removed probe has no open call left: its plan and its owner are no longer used. */
    void (*released)(void *context, void *owner);

    /** A thread is about to have its first hit, or has been seen under a new name. */
    void (*thread_named)(void *context, pid_t pid, pid_t tid, const char *name);

    /** A thread has ended or been let go, after the exits of its open calls. */
    void (*thread_ended)(void *context, pid_t pid, pid_t tid);

    /** A signal is about to reach a target. Returns false to keep it from the target. */
    bool (*signalled)(void *context, pid_t pid, int number);
};

#define ENGINE_MAX_RING_SIZE (UINT64_C(1) << 30)

struct engine_options {
    bool no_follow;     /* let go of new child processes */
    bool no_inject;     /* change nothing in a target but the breakpoint bytes */
    bool jumps;         /* log calls inside the target wherever that is safe: see jump/jump.h */
    bool lockless;      /* a thread whose ring is full drops its record, and does not wait */
    uint64_t ring_size; /* in bytes, at most ENGINE_MAX_RING_SIZE; 0 for the default */
    const struct image_options *images;
};

struct engine *engine_new(const struct engine_options *options,
                          const struct engine_listener *listener);

/** Detaches first, if that has not been done, and releases every probe. */
void engine_free(struct engine *engine);

/**
 * Checks that `pid` can be traced, and reports its images, without touching it. The caller picks
 * its probes, reads debug information, and can still refuse, all while the target runs free.
 */
MUST_USE struct error *engine_survey(struct engine *engine, pid_t pid);

/** Takes hold of a process and arms the probes in it. On failure the process is as it was. */
MUST_USE struct error *engine_attach(struct engine *engine, pid_t pid);

/**
 * Takes hold of a child from launch_prepare and lets it exec. Returns with the program's own image
 * reported and none of its code run. If the exec fails, launch_wait gives 126 or 127.
 */
MUST_USE struct error *engine_launch(struct engine *engine, struct launch *launch);

/** Restores every process and lets go. Open calls end as `cut`. */
MUST_USE struct error *engine_detach(struct engine *engine);

/**
 * Serves the targets until `wake_fd` is readable, `deadline` has come, engine_yield is called or no
 * process is left.
 */
void engine_run(struct engine *engine, int wake_fd, uint64_t deadline);

/**
 * From a listener: makes engine_run return. The thread at hand stays stopped until the next call.
 */
void engine_yield(struct engine *engine);

size_t engine_process_count(const struct engine *engine);

/** Whether `pid` is one of the traced processes. */
bool engine_holds(const struct engine *engine, pid_t pid);

/** Whether job control has stopped the process. */
bool engine_is_stopped(const struct engine *engine, pid_t pid);

/** Whether some process has the image loaded now. */
bool engine_has_loaded(const struct engine *engine, const struct image *image);

/**
 * Before a session ends: reports, through `thread_named`, the threads with hits whose names have
 * changed, and warns of breakpoints that have gone.
 */
void engine_take_stock(struct engine *engine);

enum probe_kind {
    PROBE_FUNCTION, /* the function at `address` */
    PROBE_IFUNC,    /* the implementation that the resolver at `address` chooses */
    PROBE_IMPORT,   /* the image's own calls to the library function `symbol` */
    PROBE_POINT,    /* the instruction at `address`: an inline event, with no exit */
};

/**
 * A probe applies to every copy of its image, in every process, now and later. It never changes:
 * to change a spec, add a new probe and remove the old, whose open calls keep its plan.
 */
struct probe_request {
    enum probe_kind kind;
    struct image *image;
    file_addr address;
    uint64_t size;      /* of the code, or 0 */
    const char *symbol; /* the name in the symbol table, with no version; may be NULL; borrowed */

    /*
     * Probes of one channel see one call as one event: of aliases the first added wins, and neither
     * an import's way into its function nor a function's way into its own `.part` is a second call.
     * Channels do not see each other.
     */
    unsigned channel;
    uint64_t identity; /* equal for the clones and parts of one source function */
    bool is_part;

    bool needs_stop;  /* the listener must hear of a hit before its thread runs on */
    bool never_rests; /* others depend on it, whatever the limit on overhead */

    /* A call for which one of these is false is of no interest, and may be left out. Borrowed. */
    const struct condition *const *conditions;
    size_t condition_count;

    const struct plan *plan; /* what to capture, or NULL; borrowed until `released` */
    void *owner;
};

/** Takes effect at the next engine_commit, engine_attach or engine_run. */
struct probe *engine_add_probe(struct engine *engine, const struct probe_request *request);

/** No call enters the probe from now on. Its open calls still exit, and then it is released. */
void engine_remove_probe(struct engine *engine, struct probe *probe);

/** Forgets the open calls of a channel, with no exit events. Not from a listener. */
void engine_drop_calls(struct engine *engine, unsigned channel);

/**
 * Arms and disarms what has changed. No thread's trap is served meanwhile, though hits that were
 * logged are reported. Probes that fail go to `missed`. Not from a listener.
 */
void engine_commit(struct engine *engine);

/** Rests the hottest probes, to keep their cost under this share of the time; 0 for no limit. */
void engine_set_max_overhead(struct engine *engine, uint32_t parts_per_million);

/** Whether the probe has ever been armed: an IFUNC that nothing has resolved has not. */
bool probe_was_armed(const struct probe *probe);

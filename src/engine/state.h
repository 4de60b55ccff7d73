/*
 * The engine's own structures. An address space has the patches; a process has the open calls and
 * the signal actions; a thread has a mask and a stack. A space has one process, except while a
 * child of vfork shares it.
 */
#pragma once

#include "arch/guard.h"
#include "base/map.h"
#include "engine/budget.h"
#include "engine/engine.h"
#include "tracee/inject.h"
#include "tracee/maps.h"
#include "tracee/procfs.h"
#include "tracee/stop.h"
#include "tracee/waits.h"
#include "tracee/watchdog.h"

struct call;
struct cover;
struct jump;
struct jump_engine;
struct lane;
struct logging;
struct site;

/** One stack of open calls. */
struct track {
    uint64_t id;
    struct span stack;
    struct call *top;
    bool guessed; /* its bounds are a guess, so it can hold the calls of several stacks */
};

/** Whether a thread believes SIGTRAP blocked while the kernel has `mask` for it. */
struct belief {
    uint64_t mask;
    bool blocked;
};

struct thread {
    pid_t tid;
    struct process *process;
    struct regs regs;  /* while it is being served */
    uint64_t seen;     /* the space's `changes` when it last stood still */
    bool at_trap;      /* in the stop for one of our traps */
    bool held;         /* in a quiet stop, until the hold ends */
    bool spared;       /* left asleep by the hold */
    bool job_stopped;  /* by SIGSTOP and its like */
    bool must_stop;    /* to be resumed only as far as a quiet stop, which shows where it stands */
    bool in_vfork;     /* waiting for its child */
    bool watches_call; /* to be resumed as far as its system call's next stop */
    bool in_syscall;   /* between those stops, so that it cannot run the program's code */
    struct wait wait;
    bool is_half_done;     /* it is leaving a transfer that the stop has cut short */
    uint64_t relayed_file; /* what relay_finish last gave */
    bool was_woken;        /* a wait of its own has needed a rescue */

    struct belief beliefs[4]; /* the newest first */
    unsigned belief_count;
    unsigned published; /* its entry in the guard's table, from 1; or 0 */
    bool in_raw_call;
    bool trap_parked;           /* SIGTRAP is really blocked, because one is pending */
    siginfo_t resent;           /* what a signal that we have sent it stands for */
    remote_addr interrupted_at; /* after the wait that a handler has made fail, or 0 */
    uint64_t plain_signals;     /* those whose handlers leave SIGTRAP unblocked */
    remote_addr delivery_sp;    /* while we wait to see it enter a handler; or 0 */
    int delivery_signal;
    remote_addr handler_context; /* of the outermost handler that it entered with SIGTRAP blocked */
    uint64_t handler_saved_mask;

    struct track track;
    struct track *last_track;
    struct span alternate_stack;
    bool stack_known;
    uint64_t entered_key; /* of the call that it last entered */
    struct {
        remote_addr address, sp;
    } repeated; /* a site that it will hit again, having been sent back from the slot */

    struct lane *lane; /* its ring, or NULL */
    enum {
        RING_WANTED,
        RING_INHERITED, /* it is new, and has yet to stop */
        RING_SETTLED,
        RING_REFUSED,
    } ring_state;
    unsigned deferrals; /* how often the signal at hand has been put off */

    bool named;
    char name[THREAD_NAME_SIZE];
};

struct process {
    pid_t pid;
    struct space *space;
    size_t thread_count;
    bool guest;                       /* it runs in its parent's address space */
    bool muted;                       /* a guest that is served, but not followed */
    bool guarded;                     /* the kernel's action for SIGTRAP is the guard */
    struct signal_action trap_action; /* the program's own */
    uint64_t stripped_actions;        /* signals out of whose `sa_mask` we keep SIGTRAP */
    uint64_t last_stray_signal;       /* when a thread last took one that ran no handler there */

    struct map calls;            /* the newest open call of each frame, by key */
    VEC(struct track *) regions; /* stacks that are no thread's own, in order of address */
    struct map goroutines;       /* tracks, by the address of the goroutine */
};

/** One mapping of scratch slots. */
struct scratch_arena {
    remote_addr start;
    uint64_t change;          /* the space's `changes` when it was mapped */
    VEC(struct site *) slots; /* NULL in a free one */
    VEC(uint32_t) unused;
};

/** What the main loop has to do with a space before any of its threads runs on. */
enum chore {
    CHORE_NONE,
    CHORE_ARM,
    CHORE_JUMP,
    CHORE_LEAVE,
};

struct space {
    struct engine *engine;
    struct memory memory;
    struct layout layout;
    VEC(struct process *) processes;
    VEC(struct thread *) threads;
    struct thread *serving; /* the thread at a hit, or NULL */

    enum chore chore;
    bool holding;        /* threads are gathering in quiet stops, and hits are put off */
    bool armed;          /* it has its hooks, and takes probes */
    bool injected;       /* it has, or is to have, scratch pages and the guard */
    bool half_armed;     /* it was forked while its parent was being armed */
    bool steps_in_place; /* some site has no slot, and the user has been told */
    bool has_go;
    bool handles_trap; /* the program has had a handler of its own for SIGTRAP */
    bool may_heal;
    bool dispatches;   /* a thread has asked to handle its own system calls */
    bool is_stirring;  /* it has had a hit or a signal since its sleepers were observed */
    uint64_t version;  /* the engine's, when its probes were last placed */
    uint64_t armed_at; /* `changes` when the guard and the hooks were all in */
    uint64_t changes;  /* counts our writes, to tell which of them a forked child has */

    struct map sites; /* by address */
    struct site *sentinel;
    size_t next_sleeper;     /* in `threads`, for sleepers_observe */
    size_t next_look;        /* in `sites`, for sites_check */
    remote_addr any_syscall; /* the site of HOOK_ANY_SYSCALL, or 0 */
    size_t raw_calls;        /* threads that are on their way there from a HOOK_RAW_CALL */
    struct map covers;       /* by the address of the function */
    VEC(struct cover *) armed_covers;
    struct gate gate;
    struct relay relay;
    VEC(struct scratch_arena *) arenas; /* the guard is in the first */
    struct signal_action published_action;
    VEC(unsigned) unused_masks;
    unsigned used_masks;

    struct jump *jump;  /* NULL under the trap engine */
    bool has_old_stubs; /* a killed ptracer's, which could not be taken out */
};

struct habits {
    bool known;
    bool loops;  /* it jumps to its own entry */
    bool leaves; /* it can go on to another function with no call */
    uint64_t size;
};

struct probe {
    struct probe_request request;
    uint64_t serial;
    size_t open_calls;
    bool removed;
    bool was_armed;
    uint64_t complaint; /* a hash of the last reason given to `missed` */
    struct habits habits;

    struct logging *logging;
    size_t recipes; /* of stubs that log for it */
    bool has_fallen_back;
    struct gauge gauge;
    uint64_t resting_since; /* or since its rest was last reported; 0 while it is awake */
    pid_t last_pid;
    remote_addr places[4]; /* its first sites, in any space */
    size_t place_count;    /* can be greater */
};

/** How a thread that hits probes, and the tracer, had been scheduled at some time. */
struct pace_mark {
    uint64_t time;
    pid_t tid;
    struct schedule thread, tracer;
};

struct engine {
    struct engine_options options;
    struct engine_listener listener;
    struct watchdog *watchdog;
    struct capture *capture;
    struct buffer saved;
    struct launch *launch;

    struct map threads; /* by tid */
    struct map parked;  /* new threads that stopped before their parents told of them */
    VEC(struct space *) spaces;
    size_t process_count;
    bool has_chores;
    bool yielded;
    bool detaching;
    bool is_running; /* in engine_run */
    uint64_t next_tick, tick_count;
    uint64_t next_expiry;         /* no socket's wait has an earlier deadline */
    size_t next_visit;            /* in `spaces`, for sleepers_observe */
    bool has_served, has_drained; /* a stop, and a ring, since the last tick */
    uint64_t generations, tracks;

    struct map files;   /* the shelf: by identity of the file */
    struct map entries; /* the same, by image */
    uint64_t version;   /* counts the probes added and removed */
    size_t live_probes;
    VEC(struct probe *) removed; /* not yet released */
    bool swept;                  /* every space is up to date with them */
    bool has_idle_probes;        /* some that are removed may have no open call left */

    struct jump_engine *jump; /* made on first use */
    struct budget budget;
    uint64_t work_charged; /* how much of its thread's processor time the budget has been told of */
    uint64_t paused_at;    /* that time when engine_run last returned */
    pid_t last_charged;    /* a thread */
    struct pace_mark pace_mark;
    bool has_warned; /* of a slowdown */
};

static inline struct space *thread_space(const struct thread *thread)
{
    return thread->process->space;
}

static inline struct engine *thread_engine(const struct thread *thread)
{
    return thread->process->space->engine;
}

/** Tells the listener, which keeps it with the trace: see `warned`. */
void engine_warn(const struct engine *engine, const char *format, ...) PRINTF(2, 3);

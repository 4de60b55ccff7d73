/*
 * Open calls: pairing each entry with its return, or with whatever ends its frame. Nothing here
 * needs a stopped thread: the callers find the values, and the way in which a return will be seen.
 */
#pragma once

#include "engine/tracks.h"

struct use;

struct call {
    struct probe *probe;
    struct place place;
    struct call *below, *above; /* on its track */
    struct call *older;         /* in the same frame: a tail caller, or another channel's */
    uint64_t ts;
    uint64_t repeated_at; /* the time of the hit that `repeats` last excused */
    pid_t tid;
    remote_addr site, function, bias;
    remote_addr slot; /* for a call through the GOT */
    remote_addr return_address;
    bool is_resolver; /* of an IFUNC: its result is wanted, and it is no event */
    bool repeats;     /* the thread will hit `site` again for this same call */

    /* How its return will be seen: in one of these ways, or in none. */
    bool is_logged;
    struct site *return_site;
    struct cover *cover;

    size_t saved_size;
    uint8_t saved[]; /* from capture_entry */
};

/** A thread has come to the start of a function. */
struct arrival {
    struct thread *thread;
    struct place place;
    remote_addr site;
    remote_addr return_address;
    uint64_t ts;
};

/** Ends, as unwound, the calls that an arrival proves to be over. Once for each arrival. */
void calls_arrive(const struct arrival *arrival);

/**
 * Whether the arrival is only the next step of a call that is open already, or a jump within it.
 */
bool calls_continue(const struct arrival *arrival, const struct use *use);

/**
 * Opens a call and, unless it is a resolver's, reports `event`, whose values the caller has set.
 */
struct call *call_open(const struct arrival *arrival, const struct use *use, struct bytes saved,
                       struct event *event);

/**
 * The newest open call that a return from the frame with `key` to `return_address` ends, or NULL.
 * The calls above it on its track are ended as unwound. Close it, and ask again. A call that has a
 * cover can return anywhere: a JIT can move its caller.
 */
struct call *calls_returning(struct thread *thread, uint64_t key, remote_addr return_address,
                             uint64_t ts);

/** Frees the call and reports `event`, whose `how`, `ts` and values the caller has set. */
void call_close(struct process *process, const struct thread *thread, struct call *call,
                struct event *event);

/** The stack pointer has jumped back to `sp`: ends the calls at and below it as unwound. */
void calls_land(struct thread *thread, remote_addr sp, uint64_t ts);

/** With no `thread`, each exit is given to the thread that entered the call. */
void calls_end_track(const struct thread *thread, struct track *track, enum exit_how how);
void calls_end_all(struct process *process, const struct thread *thread, enum exit_how how);

/** Forgets calls, with no event. */
void calls_drop_channel(struct process *process, unsigned channel);

/** The code in `span` has been unloaded: no return to it will come. */
void calls_forget_code(struct process *process, struct span span);

typedef VEC(struct call *) call_list;

/** Every open call, those of one track from the top down. The caller frees the list. */
call_list calls_list(const struct process *process);

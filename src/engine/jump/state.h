/*
 * The jump engine's structures.
 *
 *     post     an entry whose uses are logged, and the ways in which its exits are seen
 *     duty     a tap that some post needs on one instruction
 *     patch    the duties in one function's code, and the stubs that carry them out
 *     recipe   how to read the records of one tap
 *     lane     a ring, and the thread that writes to it
 */
#pragma once

#include "arch/jump_stub.h"
#include "engine/jump/form.h"
#include "engine/jump/jump.h"
#include "engine/jump/keeper.h"
#include "engine/jump/ring.h"
#include "engine/jump/ticks.h"
#include "engine/trap/sites.h"

typedef VEC(remote_addr) remote_addrs;

/** A probe's plan as stubs run it. */
struct logging {
    struct form entry, exit;
    bool is_plain; /* at both ends */
    struct plain_form plain_entry, plain_exit;
    struct sieve sieve;
    const char *refusal;
};

struct portion {
    struct use use;
    uint32_t at; /* of its section in the record */
};

/** It keeps its probes from being released. */
struct recipe {
    enum tap_kind kind;
    remote_addr address;
    uint32_t id;
    size_t count;
    struct portion portions[];
};

/** It never changes, and forked address spaces share it. */
struct stub {
    unsigned users;
    remote_addr at;
    struct stub_header header;
    struct bytes bytes;
    uint64_t signature; /* of all that went into it */
    VEC(struct recipe *) recipes;
};
typedef VEC(struct stub *) stub_list;

struct block {
    uint32_t offset, size;
    struct stub *stub; /* NULL in a free one */
    bool is_leaving;   /* its threads are about to be taken out */
};

struct stub_arena {
    remote_addr start;
    VEC(struct block) blocks; /* in order, with no gaps */
    VEC(uint32_t) unused;     /* indexes of blocks */
};

struct caller {
    remote_addr address;
    unsigned stops;
    enum {
        CALLER_STRANGE,
        CALLER_TAPPED, /* it has a duty, and is yet to be put in the stubs' table */
        CALLER_LISTED,
        CALLER_REFUSED,
    } state;
};

struct post {
    remote_addr address;
    VEC(struct use) members; /* with none, it has no duties */
    const char *refusal;
    bool by_callers;
    bool sieves;
    bool keeps;         /* its exits read through values from its entry */
    bool has_changed;   /* its sites and open calls have yet to follow */
    bool has_lost_exit; /* an open call can no longer count on being closed by a record */
    bool is_wanted;
    remote_addrs returns;
    VEC(struct caller) callers;
    uint64_t salt; /* new with each change; its marks' */
    uint64_t caller_salt;
    uint64_t addresses_hash; /* of those that its stubs have built in */
};

struct duty {
    remote_addr address;
    enum tap_kind kind;
    remote_addr post;
};

struct patch {
    struct span span;
    remote_addr bias;
    const struct body *body;
    VEC(struct duty) duties;
    stub_list stubs;
    stub_list drafts; /* what is to replace them; only during an update */
    bool is_dirty, is_drafted;
    bool is_wiped; /* the program has discarded a page with its jumps */
};

/** A ring's counters, when the budget was last charged for them. */
struct tolls {
    uint64_t collected;
    uint64_t waited, dropped;
    uint32_t rejections[RING_REJECTION_SLOTS];
};

struct lane {
    struct ring_reader ring;
    remote_addr address;
    struct thread *thread; /* NULL in a free one */
    struct record_header next;
    const uint8_t *record; /* that `next` was read from */
    bool is_still;         /* its thread is stopped, so all of its records are old */
    struct tolls tolls;
};

/** One mapping of rings, here and in the target. */
struct ring_block {
    void *memory;
    struct span span;
};

struct jump {
    const char *refusal; /* why no jump can be laid; borrowed from `failure` or constant */
    char *failure;
    bool is_silent;
    bool is_reviewed; /* the posts are up to date with the uses, but for those at `noticed` */
    remote_addrs noticed;
    bool is_stale; /* an update could not be made */
    bool wants_rings, has_complained;
    enum {
        RINGS_ALLOWED,
        RINGS_RECALLED, /* a seccomp filter is coming, so the next hold takes them away */
        RINGS_WITHHELD, /* until a later hold has looked at the filters */
    } rings;

    struct keeper *keeper;
    remote_addr beacon, tables;
    VEC(struct stub_arena) arenas;
    struct map posts;            /* by address */
    VEC(struct patch *) patches; /* in order of address */
    size_t next_look;            /* the patch that jump_check goes on from */
    stub_list orphans;           /* of unloaded code, which a child that is unseen yet can have */
    remote_addrs faults;         /* instructions whose faults go to a handler */
    remote_addrs interrupted;    /* stack pointers at signals that were delivered in stubs */
    remote_addrs fences;
    remote_addrs changed;         /* posts with `has_changed`, and some that have gone */
    remote_addrs dirty;           /* the same, of patches with `is_dirty` */
    VEC(struct patch *) drafted;  /* only during an update */
    VEC(struct probe *) speakers; /* one for each channel, to tell of lost events; found on need */

    VEC(struct ring_block) ring_blocks;
    VEC(struct lane *) lanes; /* those in use */
    VEC(struct lane *) free_lanes;
    uint64_t latest; /* the time of the last event */
};

enum {
    SERIES_LENGTH = 256
};

struct series_room {
    uint64_t times[2 * SERIES_LENGTH];
    uint8_t values[2][SERIES_LENGTH * FORM_PLAIN_VALUES_SIZE];
};

struct jump_engine {
    struct keepers keepers;
    struct timebase timebase;
    struct map texts;             /* by image */
    VEC(struct recipe *) recipes; /* by id; NULL for one that is not in use */
    VEC(uint32_t) unused_ids;
    VEC(struct bytes) inputs;
    VEC(struct lane *) heap;
    struct series_room series;
    uint64_t salts;
    uint32_t ring_size;
    uint64_t forgot_at; /* when the rings last forgot which pages are readable */
    bool is_busy;
};

/** Odd, and unlike any before it. */
static inline uint64_t jump_new_salt(struct space *space)
{
    return map_hash(&(uint64_t){++space->engine->jump->salts}, sizeof(uint64_t)) | 1;
}

/** Leaves the post for posts_settle. */
static inline void post_note_change(struct jump *jump, struct post *post)
{
    if (!post->has_changed)
        vec_push(&jump->changed, post->address);
    post->has_changed = true;
    jump->speakers.len = 0;
}

/*
 * A site is one instruction of an address space that can hold a breakpoint. It is armed while
 * anything wants it. It is remembered, with its slot, for as long as its code is loaded, because a
 * thread can report a trap after the breakpoint has gone.
 */
#pragma once

#include "engine/state.h"

enum use_kind {
    USE_ENTRY,    /* a function begins here, or a jump through the GOT is about to enter one */
    USE_CALL,     /* a call through the GOT is about to enter one */
    USE_LOAD,     /* a function's address is about to be taken from the GOT */
    USE_RESOLVER, /* an IFUNC's resolver begins here */
    USE_POINT,
};

/** What a site means to one probe. */
struct use {
    enum use_kind kind;
    struct probe *probe;
    remote_addr bias;
    remote_addr function;
    remote_addr slot;    /* of the GOT, for an import */
    struct span callers; /* if not empty, only calls from here count */
    bool is_logged;      /* a stub sees to it, so it needs no breakpoint */
};

/** What a site means to the engine itself. */
enum hook {
    HOOK_NONE,
    HOOK_LOADER,      /* modules have come or gone */
    HOOK_SYSCALL,     /* a system call that we must see first */
    HOOK_FAILURE,     /* a wait such as epoll_wait has failed */
    HOOK_RAW_CALL,    /* syscall(2) is about to be asked for such a call as HOOK_SYSCALL watches */
    HOOK_SIGRETURN,   /* a handler returns; armed only if the program has one for SIGTRAP */
    HOOK_ANY_SYSCALL, /* the instruction in syscall(2), which is armed only after HOOK_RAW_CALL */
    HOOK_FENCE,       /* a thread that has slept through the start of a hold wakes */
    HOOK_STUB,        /* a stub needs our help */
    /* The rest only matter while there are probes. */
    HOOK_LANDING,      /* an exception or a longjmp has cut the stack back */
    HOOK_STACK_END,    /* a goroutine is ending from within its calls */
    HOOK_SET_CONTEXT,  /* the first argument is a context to switch to */
    HOOK_SWAP_CONTEXT, /* the second is */
};

/*
 * The tracer can die with only some sites armed. A thread that then blocks SIGTRAP where there is
 * no hook dies of the next site, which is most often the call that puts its mask back. So sites are
 * taken out in this order, and put in in the reverse.
 */
enum turn {
    TURN_PLAIN,
    TURN_SYSCALL,  /* the calls that put a mask back are among these */
    TURN_BLOCKING, /* a runtime blocks signals for a moment of its own */
    TURN_ANY_MASK, /* the program chooses */
};
_Static_assert(TURN_ANY_MASK < GUARD_TURNS, "the guard has too few turns");

struct site {
    remote_addr address;
    remote_addr slot; /* the copy of its instruction; 0 if that is stepped in place */
    uint8_t code[ARCH_MAX_INSTRUCTION];
    uint8_t length;

    /* Where a stub has taken an instruction over, a second site in the stub holds the breakpoint.
     */
    remote_addr perch, stands_for;

    bool armed;
    bool is_native; /* the program has a breakpoint instruction of its own here */
    bool is_return; /* calls have returned here */
    enum hook hook;
    enum turn turn;
    int wait_number; /* for HOOK_FAILURE: the system call, and the address after it */
    remote_addr wait_end;
    VEC(struct use) uses;
    uint32_t returns; /* open calls that return here */
    uint32_t covers;  /* armed covers that have it for an exit */
    uint32_t strays;  /* hits that were none of those returns */
    journal_entry journal;
    uint64_t change; /* the space's `changes` when it was last written */
};

typedef VEC(struct site *) site_list;

static inline struct site *site_find(const struct space *space, remote_addr address)
{
    return map_get(&space->sites, address);
}

/** Finds or makes the site, which must be in a module's code. It is not armed yet. */
MUST_USE struct error *site_get(struct space *space, remote_addr address, struct site **out);

/** Does the slow part of arming beforehand: the slot, and the private copy of the page. */
void site_prepare(struct space *space, struct site *site);

MUST_USE struct error *site_arm(struct space *space, struct site *site);

/** Adds the use, unless the site has it already, and arms the site. */
MUST_USE struct error *site_add_use(struct space *space, remote_addr address,
                                    const struct use *use);

/** Whether the site's use `index` is to see calls now. */
bool site_use_is_awake(const struct site *site, size_t index);

/** Arms or disarms the site, as it is wanted or not. */
void site_settle(struct space *space, struct site *site);

/**
 * In a held space, before jumps change at the site: disarms it, and leaves no record of it there.
 */
void site_lift(struct space *space, struct site *site);

/** Disarms the site if nothing wants it. */
void site_relax(struct space *space, struct site *site);

/** Takes the uses of removed probes from all sites, and arms just those that are wanted. */
void sites_sweep(struct space *space);

MUST_USE struct error *sites_disarm_all(struct space *space);

/** Forgets the sites in `span`, without writing there. Nothing may refer to them. */
void sites_forget(struct space *space, struct span span);

/** Copies a parent's sites to its child, and repeats there the writes made after `since`. */
void sites_inherit(struct space *space, const struct space *parent, uint64_t since);

/** For a child that inherits no sites: takes out whichever of its parent's breakpoints it has. */
void sites_heal_copy(struct space *space, const struct space *parent);

/**
 * Looks at some sites, and arms again, with a warning, if breakpoints have gone: the guard has
 * healed the text for a child that is not traced, or the program has had a page read from its file
 * again.
 */
void sites_check(struct space *space);

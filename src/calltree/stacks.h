/*
 * Pairs each exit with its enter. What comes out is always well formed: an exit with no enter is
 * dropped, a call whose exit never comes is cut, and depths count the calls that are open.
 */
#pragma once

#include "base/map.h"
#include "model/event.h"

enum {
    MAX_OPEN_CALLS = 1 << 20 /* on one track, and a power of two; deeper calls are dropped */
};

struct open_call {
    uint64_t ts;
    uint64_t callees; /* the time in those that have ended */
    const struct definition *definition;
    void *data; /* the sink's */
    int32_t pid, tid;
    uint32_t depth, recorded_depth;
    size_t values_at, values_len;
};

/** The open calls of one track. It may be reused for another once it is empty. */
struct stack {
    uint64_t track;
    uint32_t serial; /* unique among the stacks that exist */
    uint64_t latest_ts;
    VEC(struct open_call) calls;
    struct buffer values;
};

/** For an enter or an exit, `call` is on the stack. For other events it is NULL. */
typedef void call_sink(void *context, const struct event *event, struct stack *stack,
                       struct open_call *call);

/** Set the first three members, and zero the rest. */
struct stacks {
    call_sink *sink;
    void *context;
    bool keeps_values; /* for stack_entry_values */

    /** Events are missing, so a call is cut as soon as a recorded depth shows that it has ended. */
    bool has_gaps;
    uint64_t too_deep; /* calls dropped for MAX_OPEN_CALLS */

    struct map by_track;
    struct stack *current;
    uint32_t serials;
    bool has_coroutines;
};

/** May change the event's depth. */
void stacks_push(struct stacks *stacks, struct event *event);

/** Ends every open call as cut, at `ts` or at its track's latest event if that is later. */
void stacks_cut(struct stacks *stacks, uint64_t ts);
void stacks_free(struct stacks *stacks);

static inline struct open_call *stack_caller(const struct stack *stack, struct open_call *call)
{
    return call > stack->calls.items ? call - 1 : NULL;
}

/** The innermost open call, or NULL. */
static inline struct open_call *stack_top(const struct stack *stack)
{
    return stack->calls.len ? &vec_last(&stack->calls) : NULL;
}

static inline struct bytes stack_entry_values(const struct stack *stack,
                                              const struct open_call *call)
{
    return bytes_of(call->values_len ? stack->values.items + call->values_at : NULL,
                    call->values_len);
}

/** Callees can outlast a call where a switch of stacks went unseen. */
static inline uint64_t call_self_time(const struct open_call *call, const struct event *exit)
{
    return exit->dur > call->callees ? exit->dur - call->callees : 0;
}

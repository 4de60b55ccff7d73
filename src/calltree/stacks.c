#include "calltree/stacks.h"

static void stack_free(struct stack *stack)
{
    vec_free(&stack->calls);
    buffer_free(&stack->values);
    free(stack);
}

/* Only the current stack can be empty, so threads that have ended cost nothing. */
static __attribute__((noinline)) struct stack *switch_to(struct stacks *stacks, uint64_t track)
{
    struct stack *spare = NULL;
    if (stacks->current && !stacks->current->calls.len)
        spare = map_remove(&stacks->by_track, stacks->current->track);
    struct stack *stack = map_get(&stacks->by_track, track);
    if (!stack) {
        stack = spare ? TAKE(spare) : NEW(struct stack);
        stacks->has_coroutines |= track >= TRACK_FIRST_COROUTINE;
        stack->track = track;
        stack->serial = stack->serial ?: ++stacks->serials;
        stack->latest_ts = stack->values.len = 0;
        map_put(&stacks->by_track, track, stack);
    }
    if (spare)
        stack_free(spare);
    return stacks->current = stack;
}

static void close_call(struct stacks *stacks, struct stack *stack, struct open_call *call,
                       struct event *exit)
{
    exit->depth = call->depth;
    stacks->sink(stacks->context, exit, stack, call);
    if (call > stack->calls.items)
        call[-1].callees += exit->dur;
    if (call == &vec_last(&stack->calls))
        stack->values.len = call->values_at;
    vec_remove(&stack->calls, call - stack->calls.items);
}

static void cut_top(struct stacks *stacks, struct stack *stack, uint64_t ts)
{
    struct open_call *call = stack_top(stack);
    ts = ts > call->ts ? ts : call->ts;
    struct event exit = {EVENT_EXIT,   EXIT_CUT, call->pid,     call->tid,
                         stack->track, ts,       ts - call->ts, .definition = call->definition};
    close_call(stacks, stack, call, &exit);
}

static __attribute__((noinline)) void cut_ended(struct stacks *stacks, struct stack *stack,
                                                const struct event *event)
{
    for (const struct open_call *top; (top = stack_top(stack));) {
        bool is_its_exit = event->kind == EVENT_EXIT && top->ts == event->ts - event->dur;
        if (top->recorded_depth < event->depth || is_its_exit)
            break;
        /* It is known to have lasted until its track's latest event. But a thread that runs
         * coroutines may have later ones, and its time must not go back. */
        cut_top(stacks, stack, stacks->has_coroutines ? event->ts : stack->latest_ts);
    }
}

/** There must be room for it. */
static inline void open_call(struct stacks *stacks, struct stack *stack, struct event *enter,
                             size_t values_len)
{
    uint32_t depth = (uint32_t)stack->calls.len++;
    struct open_call *call = &stack->calls.items[depth];
    *call = (struct open_call){enter->ts,
                               0,
                               enter->definition,
                               NULL,
                               enter->pid,
                               enter->tid,
                               depth,
                               enter->depth,
                               stack->values.len - values_len,
                               values_len};
    enter->depth = depth;
    stacks->sink(stacks->context, enter, stack, call);
}

static void push_enter(struct stacks *stacks, struct stack *stack, struct event *enter)
{
    if (stack->calls.len == MAX_OPEN_CALLS) {
        stacks->too_deep++;
        return;
    }
    size_t values_len = stacks->keeps_values ? enter->values.len : 0;
    buffer_add(&stack->values, enter->values.data, values_len);
    vec_reserve(&stack->calls, 1);
    open_call(stacks, stack, enter, values_len);
}

static void push_exit(struct stacks *stacks, struct stack *stack, struct event *exit)
{
    uint64_t began = exit->ts - exit->dur;
    for (size_t i = stack->calls.len; i-- > 0 && stack->calls.items[i].ts >= began;) {
        if (stack->calls.items[i].ts == began) {
            close_call(stacks, stack, &stack->calls.items[i], exit);
            return;
        }
    }
}

static __attribute__((noinline)) void push_any(struct stacks *stacks, struct event *event)
{
    struct stack *stack = stacks->current;
    if (!stack || stack->track != event->track)
        stack = switch_to(stacks, event->track);
    if (stacks->has_gaps && event->kind <= EVENT_INLINE)
        cut_ended(stacks, stack, event);
    stack->latest_ts = event->ts;
    if (event->kind == EVENT_ENTER) {
        push_enter(stacks, stack, event);
    } else if (event->kind == EVENT_EXIT) {
        push_exit(stacks, stack, event);
    } else {
        event->depth = (uint32_t)stack->calls.len;
        stacks->sink(stacks->context, event, stack, NULL);
    }
}

static __attribute__((noinline)) void close_top(struct stacks *stacks, struct stack *stack,
                                                struct event *exit)
{
    struct open_call *call = &vec_last(&stack->calls);
    exit->depth = call->depth;
    stacks->sink(stacks->context, exit, stack, call);
    if (--stack->calls.len)
        call[-1].callees += exit->dur;
}

void stacks_push(struct stacks *stacks, struct event *event)
{
    struct stack *stack = stacks->current;
    if (stack && stack->track == event->track && !stacks->has_gaps && !stacks->keeps_values) {
        size_t open = stack->calls.len;
        stack->latest_ts = event->ts;
        if (event->kind == EVENT_ENTER && open < stack->calls.cap) {
            open_call(stacks, stack, event, 0);
            return;
        }
        if (event->kind == EVENT_EXIT && open &&
            vec_last(&stack->calls).ts == event->ts - event->dur) {
            close_top(stacks, stack, event);
            return;
        }
    }
    push_any(stacks, event);
}

void stacks_cut(struct stacks *stacks, uint64_t ts)
{
    map_foreach(entry, &stacks->by_track) {
        struct stack *stack = entry->value;
        while (stack->calls.len)
            cut_top(stacks, stack, ts > stack->latest_ts ? ts : stack->latest_ts);
    }
    stacks_free(stacks);
}

void stacks_free(struct stacks *stacks)
{
    map_foreach(entry, &stacks->by_track)
        stack_free(entry->value);
    map_free(&stacks->by_track);
    stacks->current = NULL;
}

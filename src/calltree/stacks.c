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

static inline void close_call(struct stacks *stacks, struct stack *stack, struct open_call *call,
                              struct event *exit)
{
    exit->depth = call->depth;
    stacks->sink(stacks->context, exit, stack, call);
    if (call > stack->calls.items)
        call[-1].callees += exit->dur;
    if (call == &vec_last(&stack->calls)) {
        stack->values.len = call->values_at;
        stack->calls.len--;
    } else {
        vec_remove(&stack->calls, call - stack->calls.items);
    }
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

static inline void push_enter(struct stacks *stacks, struct stack *stack, struct event *enter)
{
    if (stack->calls.len == MAX_OPEN_CALLS) {
        stacks->too_deep++;
        return;
    }
    uint32_t depth = (uint32_t)stack->calls.len;
    size_t values_len = stacks->keeps_values ? enter->values.len : 0;
    vec_push(&stack->calls,
             (struct open_call){enter->ts, 0, enter->definition, NULL, enter->pid, enter->tid,
                                depth, enter->depth, stack->values.len, values_len});
    buffer_add(&stack->values, enter->values.data, values_len);
    enter->depth = depth;
    stacks->sink(stacks->context, enter, stack, &vec_last(&stack->calls));
}

static inline void push_exit(struct stacks *stacks, struct stack *stack, struct event *exit)
{
    uint64_t began = exit->ts - exit->dur;
    for (size_t i = stack->calls.len; i-- > 0 && stack->calls.items[i].ts >= began;) {
        if (stack->calls.items[i].ts == began) {
            close_call(stacks, stack, &stack->calls.items[i], exit);
            return;
        }
    }
}

void stacks_push(struct stacks *stacks, struct event *event)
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

#include "filter/queue.h"

#include "model/event_copy.h"

static struct held *held_new(const struct event *event)
{
    size_t size = sizeof(struct held) + event_borrowed_size(event);
    struct held *held = xmalloc(size);
    held->next = held->exit = NULL;
    held->is_anchored = false;
    held->is_owed = event->kind == EVENT_EXIT;
    held->size = size;
    held->event = *event;
    event_stow(&held->event, held->frames);
    return held;
}

struct held *queue_add(struct queue *queue, struct outlet *outlet, const struct event *event,
                       enum held_state state)
{
    struct held *held = held_new(event);
    held->state = state;
    held->previous = queue->last;
    *(queue->last ? &queue->last->next : &queue->first) = held;
    queue->last = held;
    outlet->held += held->size;
    return held;
}

static void queue_unlink(struct queue *queue, struct outlet *outlet, struct held *held)
{
    *(held->previous ? &held->previous->next : &queue->first) = held->next;
    *(held->next ? &held->next->previous : &queue->last) = held->previous;
    outlet->held -= held->size;
}

void queue_flush(struct queue *queue, struct outlet *outlet)
{
    for (struct held *held; (held = queue->first) && held->state == HELD_KEPT;) {
        queue_unlink(queue, outlet, held);
        queue_send(queue, outlet, &held->event);
        if (held->exit) {
            held->exit->event.depth = held->event.depth;
            held->exit->is_owed = true;
        }
        if (held->event.kind == EVENT_ENTER && !held->exit)
            held->state = HELD_SENT;
        else
            free(held);
    }
}

void queue_send_owed(struct queue *queue, struct outlet *outlet)
{
    for (struct held *next = queue->first, *held; (held = next);) {
        next = held->next;
        if (held->is_owed) {
            queue_send(queue, outlet, &held->event);
            queue_drop(queue, outlet, held);
        }
    }
}

void queue_drop(struct queue *queue, struct outlet *outlet, struct held *held)
{
    if (held->state != HELD_SENT)
        queue_unlink(queue, outlet, held);
    free(held);
}

void queue_drop_callees(struct queue *queue, struct outlet *outlet, struct held *enter,
                        bool spare_anchored)
{
    for (struct held *kept = enter, *held; (held = kept->next);) {
        bool is_call = held->exit || held->event.kind == EVENT_INLINE;
        if (!is_call || (spare_anchored && held->is_anchored)) {
            kept = held;
            continue;
        }
        if (held->exit)
            queue_drop(queue, outlet, held->exit);
        queue_drop(queue, outlet, held);
    }
}

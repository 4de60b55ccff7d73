#include "filter/queue.h"

static size_t name_size(const char *name)
{
    return name ? strlen(name) + 1 : 0;
}

static const void *stow(uint8_t **room, const void *data, size_t size)
{
    if (!size)
        return NULL;
    *room += size;
    return memcpy(*room - size, data, size);
}

static struct held *held_new(const struct event *event)
{
    size_t size = sizeof(struct held) + event->values.len + event->text.len;
    for (size_t i = 0; i < event->frame_count; i++) {
        const struct frame *frame = &event->frames[i];
        size += sizeof *frame + name_size(frame->function) + name_size(frame->module) +
                name_size(frame->file);
    }
    struct held *held = xmalloc(size);
    held->next = held->exit = NULL;
    held->is_anchored = false;
    held->is_owed = event->kind == EVENT_EXIT;
    held->size = size;
    held->event = *event;

    uint8_t *room = (uint8_t *)(held->frames + event->frame_count);
    held->event.values.data = stow(&room, event->values.data, event->values.len);
    held->event.text.data = stow(&room, event->text.data, event->text.len);
    held->event.frames = event->frame_count ? held->frames : NULL;
    for (size_t i = 0; i < event->frame_count; i++) {
        struct frame frame = event->frames[i];
        frame.function = stow(&room, frame.function, name_size(frame.function));
        frame.module = stow(&room, frame.module, name_size(frame.module));
        frame.file = stow(&room, frame.file, name_size(frame.file));
        held->frames[i] = frame;
    }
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

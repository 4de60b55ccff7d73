/* The events of one track on their way out of the filter, behind an enter that is in doubt. */
#pragma once

#include "filter/filter.h"

/** Where all the queues of one filter lead. */
struct outlet {
    filter_sink *sink;
    void *context;
    size_t held; /* bytes */
};

enum held_state {
    HELD_IN_DOUBT,
    HELD_KEPT,
    HELD_SENT, /* an enter that has left the queue, and that its open call still owns */
};

/** An event with copies of what it borrowed, other than its definition. */
struct held {
    struct held *previous, *next;
    struct held *exit; /* of an enter, once that is queued too */
    enum held_state state;
    bool is_anchored; /* inside a call that a filter is known to match */
    bool is_owed;     /* an exit whose enter has been sent */
    size_t size;
    struct event event;
    struct frame frames[]; /* and then the values, the text and the frames' names */
};

/** Zeroed is empty. */
struct queue {
    struct held *first, *last;
    uint32_t depth; /* enters sent, less exits sent */
};

/** Sends an event that has nothing ahead of it. An exit must have its enter's depth already. */
static inline void queue_send(struct queue *queue, const struct outlet *outlet, struct event *event)
{
    if (event->kind == EVENT_EXIT) {
        queue->depth--;
    } else {
        event->depth = queue->depth;
        queue->depth += event->kind == EVENT_ENTER;
    }
    outlet->sink(outlet->context, event);
}

/** The queue owns the result, but for an enter with no `exit`, which it never frees. */
struct held *queue_add(struct queue *queue, struct outlet *outlet, const struct event *event,
                       enum held_state state);

/** Sends everything ahead of the first event in doubt. */
void queue_flush(struct queue *queue, struct outlet *outlet);

/** Sends, out of turn, the exits whose enters have been sent. */
void queue_send_owed(struct queue *queue, struct outlet *outlet);

/** Frees an event that is in the queue or has been sent. */
void queue_drop(struct queue *queue, struct outlet *outlet, struct held *held);

/** Drops the finished calls that follow `enter`, except, if asked, the anchored ones. */
void queue_drop_callees(struct queue *queue, struct outlet *outlet, struct held *enter,
                        bool spare_anchored);

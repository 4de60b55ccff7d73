/* The way of an event through a base: the filter, --count, the view, and the disk or the ring. */
#pragma once

#include "session/steering.h"

/** Takes any event. Exits always pass, since the filter follows open calls through a pause. */
static inline void recording_add(struct recording *recording, const struct policy *policy,
                                 struct event *event)
{
    if (event->ts >= recording->since || event->kind == EVENT_EXIT)
        filter_push(recording->filter, policy, event);
    if (recording->is_full && event->kind != EVENT_ENTER)
        recording_steer(recording, ACTIONS_ROTATE, event->ts);
}

/** Takes the first calls of a series if nothing has to see them one by one. Returns how many. */
size_t recording_add_series(struct recording *recording, const struct watch *watch,
                            struct series *series);

/** recording_add for a watch with triggers that steer the recording, which it runs. */
void recording_add_steering(struct recording *recording, const struct watch *watch,
                            struct event *event);

/** Records a change of spec, as it was typed. */
void recording_add_spec(struct recording *recording, const char *text);

/** The sink of the filter of the recording `context`. */
void recording_keep(void *context, const struct event *event);

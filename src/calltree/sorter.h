/* Puts events in order of time. Those of one strand never overtake each other. */
#pragma once

#include "model/event.h"

struct sorter;

/** Past this many bytes the earliest events are let go, though earlier ones may still come. */
#define SORTER_MAX_HELD ((size_t)48 << 20)

typedef void event_sink(void *context, const struct event *event);

struct sorter *sorter_new(event_sink *sink, void *context);
void sorter_free(struct sorter *sorter);
DEFINE_AUTO(sorter)

/** `key` names its strand. Copies the event, but not its definition. Events with one time leave as
 * they came. */
void sorter_add(struct sorter *sorter, uint64_t key, const struct event *event);

/** Sends the events up to and including that time. */
void sorter_release(struct sorter *sorter, uint64_t ts);

bool sorter_is_empty(const struct sorter *sorter);

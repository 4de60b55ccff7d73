/* Keeping an event past the call that passed it. Its definition stays borrowed. */
#pragma once

#include "model/event.h"

/** The bytes that its values, text and backtrace take. */
size_t event_borrowed_size(const struct event *event);

/** Copies those to `room`, which is aligned for a pointer, and points the event at the copies. */
void event_stow(struct event *event, void *room);

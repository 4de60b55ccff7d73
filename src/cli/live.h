/* The live view: recorded events as text, for the console and for the clients that watch. */
#pragma once

#include "cli/console.h"
#include "control/server.h"
#include "session/tracer.h"

struct live;

/** `console` is NULL for no view here. Both are borrowed. */
struct live *live_new(struct console *console, struct server *server);

/** Shows what is left. */
void live_free(struct live *live);

/** For tracer_set_viewer: zeroed while nobody looks. */
struct viewer live_viewer(struct live *live);

/** Passes on the text so far: before a message, or when live_deadline has come. */
void live_flush(struct live *live);

/** When live_flush is next due; UINT64_MAX while nobody looks. */
uint64_t live_deadline(const struct live *live);

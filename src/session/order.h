/*
 * A later command on its way to its answer. What it has to wait for, before and after it is carried
 * out, is done in the background, and meanwhile the targets and other orders are served.
 */
#pragma once

#include "session/tracer.h"

struct order;

/** The command is borrowed until the order is done. */
struct order *order_new(struct tracer *tracer, const struct command *command);

/**
 * Goes as far as it can without waiting; call it again after each tracer_run. Returns true, and
 * frees the order, once `reply` has its status and its `out`. The sessions that the command has
 * opened or ended are then on disk, unless it is a --detach.
 */
bool order_advance(struct order *order, struct reply *reply);

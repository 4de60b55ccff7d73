/* Events as an indented call tree: the live view and `replay`. */
#pragma once

#include "model/event.h"

struct view;

enum view_column {
    COLUMN_TIME = 1 << 0,    /* seconds of CLOCK_MONOTONIC */
    COLUMN_ELAPSED = 1 << 1, /* since `start_ts` */
    COLUMN_DELTA = 1 << 2,   /* since the line before */
    COLUMN_DURATION = 1 << 3,
    COLUMN_PID = 1 << 4,
    COLUMN_TID = 1 << 5,
    COLUMN_MODULE = 1 << 6,
    COLUMNS_DEFAULT = COLUMN_DURATION | COLUMN_TID,
};

struct view_options {
    unsigned columns; /* of enum view_column */
    bool colour;
    bool source_positions; /* where each function is declared */
    bool no_values;
    uint64_t start_ts;
};

struct view *view_new(const struct view_options *options);
void view_free(struct view *view);
DEFINE_AUTO(view)

/** Appends the line that names the columns. */
void view_heading(const struct view *view, struct buffer *out);

/**
 * Appends whole lines, safe for a terminal. The newest enter is held back, so that a call with no
 * callees takes one line. Nothing of the event is borrowed afterwards.
 */
void view_add(struct view *view, const struct event *event, struct buffer *out);

/** Appends the enter that is held back, if any. A live view calls it when events pause. */
void view_flush(struct view *view, struct buffer *out);

/** Whether `fd` is a terminal and the environment does not ask for plain text. */
bool view_wants_colour(int fd);

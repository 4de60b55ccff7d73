/* The watches of one base, kept in step with its spec set. */
#pragma once

#include "session/watch.h"

enum {
    WATCH_MISSES_SAID = 10 /* one by one, of those that a wildcard chose */
};

struct watches {
    struct watch **items;
    size_t len, cap;
};

/** Zeroed, with `recording` and `channel` set, is empty. */
struct watch_list {
    struct recording *recording;
    unsigned channel;
    struct watches current;
    struct watches retired; /* replaced, but calls or events may still refer to them */
    unsigned actions;       /* of all the current policies */
    size_t missed_count;
};

void watch_list_free(struct watch_list *list);

/**
 * Makes a watch for each function that the set picks, keeping those that have not changed, and
 * appends the new ones to `added`. They are not armed yet.
 */
void watch_list_update(struct watch_list *list, const struct spec_set *spec,
                       struct targets *targets, struct watches *added);

/** Whether any function is to be recorded. */
bool watch_list_selects(const struct watch_list *list);

/** Arms every watch if `all`, and otherwise only those with one of the `actions`. */
void watch_list_arm(struct watch_list *list, struct engine *engine, bool all, unsigned actions);

/** Tells the user, unless it is already known, that calls of the watch go unseen. */
void watch_list_miss(struct watch_list *list, struct watch *watch, const char *reason);

/** Moves the retired watches that the engine has let go of to `out`. */
void watch_list_collect(struct watch_list *list, struct watches *out);

/** Frees each, and leaves the list empty. */
void watches_free(struct watches *watches);

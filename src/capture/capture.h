/* Running a compiled plan on a stopped thread. */
#pragma once

#include "model/event.h"
#include "tracee/scene.h"

struct plan;

/** Working memory and caches, reused from hit to hit. */
struct capture;

struct capture *capture_new(void);
void capture_free(struct capture *capture);

/**
 * Sets the event's values and backtrace, which are borrowed until the next capture, and appends to
 * `saved` what capture_exit will need. It cannot fail: what it cannot read is unavailable.
 */
void capture_entry(struct capture *capture, const struct plan *plan, struct scene *scene,
                   struct buffer *saved, struct event *event);

/** Sets the values of an exit that is a return. */
void capture_exit(struct capture *capture, const struct plan *plan, struct scene *scene,
                  struct bytes saved, struct event *event);

/*
 * The same, for a hit whose inputs a stub has logged. `inputs` has an entry for each read: the
 * bytes that it got, if it reads a register, the thread pointer or memory. Of the scene, only the
 * layout, bias and memory are used, and there is no backtrace.
 */

void capture_entry_logged(struct capture *capture, const struct plan *plan,
                          const struct scene *scene, const struct bytes *inputs,
                          struct buffer *saved, struct event *event);
void capture_exit_logged(struct capture *capture, const struct plan *plan,
                         const struct scene *scene, const struct bytes *inputs, struct bytes saved,
                         struct event *event);

/** What READ_LINKED_ADDRESS gives for plan->links[index]. False if the process has no such thing.
 */
bool capture_link(struct capture *capture, const struct plan *plan, const struct scene *scene,
                  size_t index, uint64_t *out);

/** Drops what is cached about a layout that has changed or gone. */
void capture_forget(struct capture *capture, uint64_t layout_generation);

/* Backtraces of a thread that is stopped at a probe. */
#pragma once

#include "model/event.h"
#include "tracee/scene.h"

enum {
    BACKTRACE_DEPTH_MAX = 128 /* frames on the stack; inlined ones come on top of that */
};

struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);

/**
 * The frames in `first`, and then the callers of the function that the thread is in: at its entry,
 * unless `first` has frames. It ends at code that has no unwind tables. Borrowed until the next
 * call.
 */
const struct frame *unwinder_backtrace(struct unwinder *unwinder, const struct scene *scene,
                                       const struct frame *first, size_t first_count,
                                       size_t *count);

/** Drops what is cached about a layout that has changed or gone. */
void unwinder_forget(struct unwinder *unwinder, uint64_t layout_generation);

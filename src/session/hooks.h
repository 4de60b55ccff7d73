/* The probes through which a program's calls of libptracer-ctl reach the tracer. */
#pragma once

#include "session/watch.h"

struct hook {
    struct watch watch; /* the probe's owner, with no recording; it must be first */
    unsigned actions;   /* 0 for a mark */
};

struct hooks {
    struct hook **items;
    size_t len, cap;
};

/** Arms the hooks that the image defines, if any. */
void hooks_add(struct hooks *hooks, struct engine *engine, struct image *image);

/** After the engine. */
void hooks_free(struct hooks *hooks);

/** The mark that a hit of the mark's hook stands for. It borrows from `hit`. */
struct event hook_mark(const struct hook *hook, const struct event *hit);

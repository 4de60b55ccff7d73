/* --count: lets a number of calls through, each with its exit, and no more. */
#pragma once

#include "model/event.h"

struct refused_call {
    uint64_t track, ts;
};

/** Zeroed lets everything through. */
struct quota {
    bool is_set;
    uint64_t left;
    uint64_t since; /* calls that began earlier are not counted */
    uint64_t open;  /* counted calls that have not ended */
    VEC(struct refused_call) refused;
};

/** 0 lifts the limit. */
void quota_set(struct quota *quota, uint64_t calls, uint64_t now);
void quota_free(struct quota *quota);

/** Whether to record the event. */
bool quota_admits(struct quota *quota, const struct event *event);

static inline bool quota_is_spent(const struct quota *quota)
{
    return quota->is_set && !quota->left;
}

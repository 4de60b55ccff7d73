/*
 * The overhead budget decides which probes rest. It is pure: the engine tells it what each hit
 * cost and what time it is, and disarms what it says.
 *
 * Credit grows with time and is spent by hits. When it runs out the hottest probes rest, and as it
 * comes back they wake in turn: so a hot probe is sampled in bursts, and a cold one never rests.
 */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/** One probe's account. Zeroed is new. */
struct gauge {
    uint64_t cost, calls; /* lately */
    uint64_t since;       /* when "lately" began, on the budget's clock */
    bool is_listed;
    bool is_exempt; /* the caller's to set: it counts, and never rests */

    bool is_resting;
    double cost_rate, call_rate; /* for each nanosecond, when it came to rest */
};

struct gauges {
    struct gauge **items;
    size_t len, cap;
};

/** Zeroed has no limit. */
struct budget {
    uint32_t limit; /* in parts per million of the time that passes */
    int64_t credit;
    uint64_t spent;    /* since the last review */
    uint64_t common;   /* the part of that which the warm gauges are to share */
    uint64_t reviewed; /* when that was */
    uint64_t clock;    /* the time that passed less what was spent: the target's own */
    uint64_t pause;    /* what it last cost to stop a target for a change */
    uint64_t spent_since_pause;
    struct gauges warm;
    struct gauges resting; /* the longest at rest first */

    uint64_t strained_length, strained_cost; /* of the last second or so */
};

static inline void budget_charge(struct budget *budget, struct gauge *gauge, uint64_t cost,
                                 unsigned calls)
{
    budget->spent += cost;
    budget->spent_since_pause += cost;
    if (gauge->is_resting)
        return;
    if (!gauge->is_listed) {
        gauge->is_listed = true;
        gauge->since = budget->clock;
        vec_push(&budget->warm, gauge);
    }
    gauge->cost += cost;
    gauge->calls += calls;
}

/** For a cost that probes cause together. Each bears it in proportion to its own. */
static inline void budget_charge_all(struct budget *budget, uint64_t cost)
{
    budget->spent += cost;
    budget->spent_since_pause += cost;
    budget->common += cost;
}

/** For a cost that makes probes rest sooner and longer, but says nothing of which are hot. */
static inline void budget_charge_nobody(struct budget *budget, uint64_t cost)
{
    budget->spent += cost;
}

/** For the time that a target stood still while its probes were changed. */
void budget_charge_pause(struct budget *budget, uint64_t length);

/** A change that saves time can wait until hits have cost as much as making it would. */
static inline bool budget_warrants_pause(const struct budget *budget)
{
    return budget->spent_since_pause >= budget->pause;
}

/** 0 lifts the limit; the next review then wakes everything. */
void budget_set_limit(struct budget *budget, uint32_t limit, uint64_t now);

/** When the next review is due, or UINT64_MAX. A charge can bring it forward. */
uint64_t budget_deadline(const struct budget *budget);

/** Appends the gauges that have come to rest or woken. */
void budget_review(struct budget *budget, uint64_t now, struct gauges *changed);

/** Whether there is no limit, and the last review has ended a second of accounts. */
bool budget_can_judge(const struct budget *budget);

/**
 * Then: the costliest gauge if hits took a quarter of the time, and otherwise NULL. Only the share
 * `pace` of the second counts, the rest having gone to other programs.
 */
struct gauge *budget_culprit(const struct budget *budget, double pace, unsigned *percent);

/** Before a gauge's memory is freed. */
void budget_forget(struct budget *budget, struct gauge *gauge);
void budget_free(struct budget *budget);

/* One function under one version of its spec: what a probe belongs to. */
#pragma once

#include "filter/policy.h"
#include "model/plan.h"
#include "session/spec_set.h"

struct recording;

struct watch {
    /* A hit touches only these. */
    struct recording *recording; /* NULL for a hook of libptracer-ctl */
    uint64_t hits, throttled_ns;
    struct policy policy;
    bool has_hidden_fields;
    struct definition definition; /* as it is recorded */

    struct definition judged;                 /* with the fields that only conditions read */
    struct plan *plan;                        /* or NULL */
    VEC(const struct condition *) conditions; /* that every call of interest meets */
    struct pick pick;
    struct spec_style style;

    struct probe *probe;   /* NULL while it is not armed */
    unsigned engine_holds; /* probes of it that are not released yet */
    bool was_armed;
    bool is_unusable; /* its spec cannot apply, for the reason in `missed` */
    char *missed;     /* why calls of it have gone unseen, or NULL */
    char *fallback;   /* why it is a trap under the jump engine, or NULL */
};

/**
 * Takes the pick's rules. An item that cannot apply becomes an unavailable value, and a comparison
 * that cannot apply does not hold; whatever else is wrong makes the watch unusable.
 */
struct watch *watch_new(struct pick *pick, const struct spec_style *style,
                        const struct targets *targets);
void watch_free(struct watch *watch);

/** Whether watch_new would make the same again. */
bool watch_is_current(const struct watch *watch, const struct pick *pick,
                      const struct spec_style *style);

/** Refuses a rule whose items or condition can apply to none of the functions that it matches. */
MUST_USE struct error *choice_check(const struct choice *choice, const struct spec_style *style,
                                    const struct targets *targets);

static inline const struct watch *watch_of(const struct definition *definition)
{
    return (const struct watch *)((const char *)definition - offsetof(struct watch, definition));
}

/** The event's values, less those that only conditions read. */
struct bytes watch_shown_values(const struct event *event);

void watch_arm(struct watch *watch, struct engine *engine, unsigned channel);
void watch_disarm(struct watch *watch, struct engine *engine);

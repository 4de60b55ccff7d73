/* A routine is a function, whatever spec or session its calls were recorded under. */
#pragma once

#include "calltree/stacks.h"

struct routine {
    uint32_t id; /* from 0, in the order of first use */
    const char *name, *module;
    bool has_namesake; /* in another module */
    const void *data;  /* the user's */

    /* How often it is open: on the first stack to call it, and on all the others. */
    const struct stack *owner;
    uint32_t on_owner, elsewhere;
    struct routine *next; /* with the same hash of its name */
};

/** Zeroed is empty. It borrows from the definitions. */
struct routines {
    VEC(struct routine *) all;
    VEC(struct routine *) by_definition;
    struct map by_name;
    struct map open; /* by stack and routine: a count */
};

/** The names are borrowed. */
struct routine *routines_named(struct routines *routines, const char *name, const char *module);

struct routine *routines_add_(struct routines *routines, const struct definition *definition);

static inline struct routine *routines_get(struct routines *routines,
                                           const struct definition *definition)
{
    uint32_t id = definition->id;
    struct routine *known =
        id < routines->by_definition.len ? routines->by_definition.items[id] : NULL;
    return known ?: routines_add_(routines, definition);
}

uint32_t routines_count_(struct routines *routines, struct routine *routine,
                         const struct stack *stack, int change);

static inline void routine_enter(struct routines *routines, struct routine *routine,
                                 const struct stack *stack)
{
    if (!routine->on_owner && !routine->elsewhere)
        routine->owner = stack;
    if (routine->owner == stack)
        routine->on_owner++;
    else
        routines_count_(routines, routine, stack, 1);
}

/** Returns whether this was the outermost of its calls on the stack: the one whose time counts. */
static inline bool routine_exit(struct routines *routines, struct routine *routine,
                                const struct stack *stack)
{
    if (routine->owner == stack)
        return --routine->on_owner == 0;
    return routines_count_(routines, routine, stack, -1) == 0;
}

void routines_free(struct routines *routines);

/** Appends the name, safe for a terminal, with "@MODULE" if it has a namesake. */
void routine_show(struct buffer *out, const struct routine *routine);

/* A condition, bound to the fields of one definition. */
#pragma once

#include "base/error.h"
#include "model/event.h"
#include "model/spec.h"

struct guard;

/** A comparison with an unavailable value is unknown, and so is its negation. */
enum verdict {
    VERDICT_FALSE,
    VERDICT_UNKNOWN,
    VERDICT_TRUE,
};

/**
 * Looks each item up by key, among the entry fields and then the exit fields; "retval" is the
 * result. Refuses an item that is not there and a comparison that its type does not allow. Both
 * arguments are borrowed for the guard's life.
 */
MUST_USE struct error *guard_new(const struct condition *condition,
                                 const struct definition *definition, struct guard **out);

/** The same, but a comparison that guard_new would refuse is always unknown. */
struct guard *guard_new_lenient(const struct condition *condition,
                                const struct definition *definition);
void guard_free(struct guard *guard);
DEFINE_AUTO(guard)

/** Whether the exit can settle what was unknown at the entry. */
bool guard_needs_exit(const struct guard *guard);

/** The integer that a literal stands for beside an item of type `beside`. False if it is none. */
bool guard_literal_integer(const struct operand *literal, const struct type *beside,
                           bool is_equality, __int128 *out);

/** For an enter or inline event. */
enum verdict guard_at_entry(const struct guard *guard, const struct event *enter);

/** `entry_values` are those of the call's enter. */
enum verdict guard_at_exit(const struct guard *guard, struct bytes entry_values,
                           const struct event *exit);

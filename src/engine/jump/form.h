/* Laying a phase of a plan out in a record, and finding its inputs there again. */
#pragma once

#include "arch/jump_stub.h"

/**
 * The form borrows the phase's reads; `phase` and `sieve` may be NULL. Returns why a stub cannot
 * run the phase, and then leaves nothing to free; or NULL.
 */
const char *form_init(struct form *form, const struct phase *phase, const struct sieve *sieve);
void form_free(struct form *form);

/** Whether the stub needs `section.addresses`. */
bool form_needs_addresses(const struct form *form);

/** Whether one logged section serves both. */
bool form_same(const struct form *a, const struct form *b);

/**
 * Points `inputs`, one for each read, into the section that starts at `at` in `record`. False if
 * the record cannot be one of this form.
 */
bool form_inputs(const struct form *form, struct bytes record, uint32_t at, struct bytes *inputs);

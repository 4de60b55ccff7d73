/*
 * A sieve is the part of a condition that a stub can test at the entry. It turns away only calls
 * that the condition's guard would: the guard still judges every call that gets through.
 */
#pragma once

#include "arch/jump_stub.h"
#include "model/spec.h"

/**
 * Appends to `sieve`, which then passes only what it passed before and the condition might keep.
 * The condition's strings are borrowed.
 */
void sieve_add(struct sieve *sieve, const struct condition *condition, const struct phase *entry);

/** Whether it can turn any call away. */
static inline bool sieve_is_useful(const struct sieve *sieve)
{
    return sieve->len && vec_last(sieve).kind != SIEVE_PASS;
}

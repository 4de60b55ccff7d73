/* Laying a phase of a plan out in a record, and finding its inputs there again. */
#pragma once

#include "arch/jump_stub.h"

/**
 * The form borrows the phase's reads. `sieve`, and the form of the `exit`, are for an entry and may
 * be NULL. Returns why a stub cannot run the phase, and then leaves nothing to free; or NULL.
 */
const char *form_init(struct form *form, const struct phase *phase, const struct sieve *sieve,
                      const struct form *exit);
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

enum {
    FORM_PLAIN_FIELDS = 8,
    FORM_PLAIN_VALUES_SIZE = FORM_PLAIN_FIELDS * (1 + sizeof(uint64_t)),
};

/** For a phase whose every value is the low bytes of a register, and so needs no replay. */
struct plain_form {
    size_t count;
    size_t width; /* of all the values */
    struct {
        uint32_t at, size;
    } fields[FORM_PLAIN_FIELDS];
};

/** False if the phase is not like that. */
bool form_find_plain(const struct form *form, const struct phase *phase, struct plain_form *out);

/** The values of a section, which are put in `room`, of FORM_PLAIN_VALUES_SIZE bytes. */
static inline struct bytes form_plain_values(const struct plain_form *plain, const uint8_t *section,
                                             uint8_t *room)
{
    uint8_t *at = room;
    for (size_t i = 0, count = plain->count; i < count; i++) {
        uint32_t size = plain->fields[i].size;
        memcpy(at + 1, section + plain->fields[i].at, sizeof(uint64_t));
        *at = VALUE_OK;
        at += 1 + size;
    }
    return bytes_of(room, at - room);
}

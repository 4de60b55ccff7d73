/* From one lane's records to events, through the table of open calls. */
#pragma once

#include "engine/jump/state.h"
#include "tracee/scene.h"

/** One pass over a space's rings, which takes what is older than the timebase's newest instant. */
struct drain {
    struct engine *engine;
    struct jump *jump;
    struct timebase timebase;
    struct scene scene;
    struct event event; /* these are used again, as clearing one is slow */
    struct series series;
    uint8_t values[FORM_PLAIN_VALUES_SIZE];
};

/** Reads the lane's next record into `lane->next`. False if it has none for this pass. */
bool records_advance(struct drain *drain, struct lane *lane);

/** Takes that record, and those after it up to the ticks `until`. True if another is next. */
bool records_take(struct drain *drain, struct lane *lane, uint64_t until);

/** For a lane with no record left, or a damaged one. */
void records_take_gap(struct drain *drain, struct lane *lane, struct gap gap);
void records_recover(struct drain *drain, struct lane *lane);

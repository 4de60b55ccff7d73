/* Opening, rotating, pausing and closing the sessions of a base. */
#pragma once

#include "session/recording.h"

enum {
    ACTIONS_ROTATE = ACTION_SESSION_STOP | ACTION_SESSION_START
};

/** Runs ACTIONS_CONTROL at the time `ts`, skipping those that would change nothing. */
void recording_steer(struct recording *recording, unsigned actions, uint64_t ts);

/** Moves the start of recording, and of the session if that is new, to when arming was done. */
void recording_align(struct recording *recording, bool is_new_session, uint64_t ts);

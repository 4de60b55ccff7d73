/* What a function's code lets it do while its frame stays as it was at the entry. */
#pragma once

#include "engine/calls.h"

/** Read from the code of the call's function on first use. What cannot be read may do anything. */
const struct habits *habits_of(const struct space *space, const struct call *call);

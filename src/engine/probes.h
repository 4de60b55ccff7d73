/* Probes, and the sites that stand for them in each address space. */
#pragma once

#include "engine/state.h"

/** Brings one armed space up to date with the probes, and with its own new modules. */
void probes_place(struct space *space);

/** Does so for every space, and releases the removed probes that have no open call left. */
void probes_settle(struct engine *engine);

/** Releases every probe. There must be no space left. */
void probes_free(struct engine *engine);

/** Tells the listener, unless that was also the last reason. */
void probe_miss(struct engine *engine, struct probe *probe, const char *reason);

/** Tells the listener, once, that the probe is a trap where a jump was asked for. */
void probe_fall_back(struct engine *engine, struct probe *probe, const char *reason);

/** Arms or disarms the sites of a probe that has woken or come to rest. */
void probe_note_rest(struct engine *engine, const struct probe *probe);

struct use;

/** Puts a use of a probe at `address`. If it cannot be armed, the listener is told. */
void probe_use(struct space *space, remote_addr address, const struct use *use);

/** The same, for the entry of the function at `address`. */
void probe_use_function(struct space *space, struct probe *probe, remote_addr address,
                        remote_addr bias);

/* Probes whose place the loader decides: an IFUNC's implementation, and calls through the GOT. */
#pragma once

#include "engine/state.h"

struct use;

/** On each implementation that is bound already, and on the resolver for those to come. */
void bindings_place_ifunc(struct space *space, const struct module *module, struct probe *probe);

/** On each instruction of the module that calls, or loads the address of, the function. */
void bindings_place_import(struct space *space, const struct module *module, struct probe *probe);

/** The module has loaded the function's address, so its calls can only be seen at the callee. */
void bindings_follow_load(struct space *space, const struct use *use);

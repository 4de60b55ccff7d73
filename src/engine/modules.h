/* Keeping a space's layout true to its mappings. Only private mappings of ELF files are modules. */
#pragma once

#include "engine/state.h"

/** Finds the modules of a process that is not traced yet, and refuses a 32-bit one. */
MUST_USE struct error *modules_survey(struct space *space);

/**
 * Reads the mappings again. What has gone is forgotten with its sites; in an armed space, what is
 * new gets scratch pages and hooks. Probes follow at the next probes_place.
 */
void modules_update(struct space *space);

void modules_inherit(struct space *space, const struct space *parent);

/** The module whose code holds `address`, or NULL. */
const struct module *module_of_code(const struct space *space, remote_addr address);

/** The file's bytes from an address of the module's to the end of their segment. */
struct bytes module_bytes_at(const struct module *module, remote_addr address);

/** The extent of the function or fragment that holds `address`, in the process. */
bool module_code_extent(const struct module *module, remote_addr address, struct span *out);

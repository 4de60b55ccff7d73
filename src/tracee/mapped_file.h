/* Getting at the ELF file behind a mapping, whatever has happened to its name. */
#pragma once

#include "tracee/maps.h"
#include "tracee/memory.h"

/**
 * Opens the file that `mapping` shows: through /proc, or by its path in the target's root if that
 * is still the same file. -1 if it has been deleted or replaced and cannot be reached.
 */
int mapped_file_open(const struct memory *memory, const struct maps *maps,
                     const struct mapping *mapping);

/**
 * Puts the file together again from its mappings, as a file in memory with no section headers. -1
 * if they do not start with an ELF header.
 */
int mapped_file_rebuild(const struct memory *memory, const struct maps *maps,
                        const struct mapping *mapping);

/** The directory under which the thread's files are seen: "" if that is our own root. */
char *mapped_file_root(pid_t tid);

/** Whether `mapping` shows the thread's executable. */
bool mapped_file_is_executable(pid_t tid, const struct mapping *mapping);

/** Whether the thread has given up its memory, as it does early in its exit. */
bool mapped_files_are_gone(pid_t tid);

/* The built-in prototypes of common libc functions. */
#pragma once

#include "debuginfo/prototype.h"

/** False unless it is libc's function of that name. The parameters go in `arena`. */
bool libc_prototype(const struct function *function, struct arena *arena, struct prototype *out);

/** NULL if there is none. The caller frees it. */
char *libc_declaration(const struct function *function);

/*
 * libc_table.c: declarations in C, with two liberties. `int:open` is an int to be shown with the
 * constants called "open", and a parameter that is a `char *` is a buffer, and not yet a string.
 */
extern const char *const libc_declarations[]; /* ends with NULL */

/** libc_constants.c. NULL if there are none of that name. */
const struct ctype *libc_constants(struct bytes name);

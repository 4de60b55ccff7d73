/* libiberty's demanglers, kept apart because its header declares an xrealloc of its own. */
#pragma once

#include <stdbool.h>

/** NULL if the symbol is not a mangled C++ or Rust name. The caller frees it. */
char *demangle(const char *symbol, bool with_parameters);

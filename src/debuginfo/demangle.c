#include "debuginfo/demangle.h"

#include <libiberty/demangle.h>

/* Not cplus_demangle, which would call our xrealloc with libiberty's arguments. */
char *demangle(const char *symbol, bool with_parameters)
{
    int options = DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0);
    /* Rust's older names are valid C++ ones too, with a hash at the end. */
    return rust_demangle(symbol, options) ?: cplus_demangle_v3(symbol, options);
}

/* What rustc takes a type for when it passes one. Rust promises nothing about that. */
#pragma once

#include "model/ctype.h"

struct rust_scalar {
    enum ctype_kind kind; /* an integer, a float or a pointer */
    bool is_signed;
    uint64_t offset, size;
};

struct rust_form {
    enum {
        RUST_UNSURE,
        RUST_SCALARS, /* none, one or two, in order: each is passed as an argument of its own */
        RUST_MEMORY,  /* passed by its address */
    } kind;
    size_t count;
    struct rust_scalar scalars[2];
};

/** `is_repr_c` is what to assume of the program's own structs that wrap one scalar. */
struct rust_form rust_passing(const struct ctype *type, bool is_repr_c);

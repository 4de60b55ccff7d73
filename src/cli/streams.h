/* The descriptors that ptracer inherited. Holding a pipe open would keep its reader waiting. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct streams {
    VEC(int) inherited; /* above standard error */
};

/** Call it before opening anything. A closed standard stream gets a stand-in that exec closes. */
void streams_find(struct streams *out);

/** Closes the inherited ones, and points standard input and output, and maybe error, at nothing. */
void streams_let_go(struct streams *streams, bool of_errors_too);

void streams_free(struct streams *streams);

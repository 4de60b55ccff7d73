/* What the text before the cursor can become. */
#pragma once

#include "cli/repl/link.h"

/** Zeroed is empty. */
struct completions {
    size_t typed;       /* each of the words replaces so many bytes at the end of the text */
    struct words words; /* sorted; one that ends with a blank is a whole word of the line */
};

void completions_find(struct link *link, const char *line, struct completions *out);
void completions_free(struct completions *completions);

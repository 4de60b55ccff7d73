/* Reading a line at a terminal, with history and completion, while events scroll above it. */
#pragma once

#include "cli/repl/link.h"

struct editor;

/** The link is borrowed, and await_open must have been called. */
MUST_USE struct error *editor_new(struct link *link, struct editor **out);

/** Saves the history. */
void editor_free(struct editor *editor);
DEFINE_AUTO(editor)

/** The next line, valid until the next call; NULL at Ctrl-D, a hang-up or the tracer's end. */
const char *editor_read(struct editor *editor);

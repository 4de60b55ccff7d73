/* Text, and making that which comes from a target or a file safe to show. */
#pragma once

#include "base/bytes.h"

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/** Whether TERM says that the terminal takes no escape sequences. */
static inline bool text_terminal_is_dumb(void)
{
    return strcmp(getenv("TERM") ?: "", "dumb") == 0;
}

/** The length of the valid UTF-8 character that starts `text`, or 0. `text` must not be empty. */
size_t text_decode(struct bytes text, uint32_t *code_point);

/** Whether a terminal only shows the character: it is no control, and does not reorder text. */
bool text_is_inert(uint32_t code);

/**
 * Appends `text` with C escapes for all that a terminal would act on: controls, invalid UTF-8 and
 * the marks that reorder text. With a `quote` other than 0, that and backslash are escaped too.
 */
void text_escape(struct buffer *out, struct bytes text, char quote);

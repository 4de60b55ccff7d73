/* The lines of the JSON form: those of the JSON export, with what it takes to get the types back.
 */
#pragma once

#include "formats/json/values.h"
#include "formats/store/catalog.h"

struct json_object;

void line_put_definition(struct buffer *out, uint32_t id, struct bytes json);

/** Whether some value of the definition might not read back from JSON as it was. */
bool line_needs_raw(const struct definition *definition);

/** The values are also given as bytes if `raw`, or if JSON alone cannot say what they are. */
void line_put_event(struct json_values *values, struct buffer *out, const struct event *event,
                    bool raw);

/** Zeroed is ready. */
struct line_parser {
    struct map definitions; /* by the ids that the file gives them */
    struct event event;
    struct buffer values;
    VEC(struct frame) frames;
};

enum line_kind {
    LINE_EVENT, /* it is in `event`, which borrows from the parser and the object */
    LINE_DEFINITION,
    LINE_OTHER,
    LINE_MALFORMED,
};

enum line_kind line_parse(struct line_parser *parser, struct catalog *catalog,
                          struct json_object *object);
void line_parser_free(struct line_parser *parser);

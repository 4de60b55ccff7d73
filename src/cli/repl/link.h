/* The prompt's connection to its tracer. */
#pragma once

#include "control/client.h"
#include "formats/json/get.h"

struct link {
    pid_t pid;
    char *base;                 /* the sessions that it addresses; NULL for the tracer's first */
    struct client *control;     /* NULL once the tracer has gone */
    struct client *view;        /* NULL unless the live view is on */
    struct json_object *status; /* the last that the tracer gave, or NULL */
};

MUST_USE struct error *link_open(struct link *link, pid_t pid, const char *base);
void link_free(struct link *link);

/** Parses options as if they followed "ptracer -p PID -o BASE". `options` ends with NULL. */
MUST_USE struct error *link_parse(const struct link *link, char *const options[],
                                  struct command **out);

/** Sends a command and prints the reply. Gives its status, having said any error. */
int link_send(struct link *link, const struct command *command);

/** Asks one question, such as "--complete-function=f", and appends what answers it. */
MUST_USE struct error *link_ask(struct link *link, const char *question, struct buffer *answer);

/** Brings `status` up to date, or leaves the last one. */
MUST_USE struct error *link_refresh(struct link *link);

/** Closes the connections to a tracer that has gone. */
void link_lose(struct link *link);

MUST_USE struct error *link_view_begin(struct link *link);
void link_view_end(struct link *link);

/** A member of the status, or "". */
const char *status_text(struct json_object *object, const char *key);

/** The element at `index` of the array called `key`, or NULL. */
struct json_object *status_element(struct json_object *object, const char *key, size_t index);

/** The newest session of the base that is addressed, or NULL. */
struct json_object *link_session(const struct link *link);

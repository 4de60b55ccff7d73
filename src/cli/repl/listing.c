#include "cli/repl/listing.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* Names come from the target. The result lasts until `room` changes. */
static const char *safe(struct buffer *room, const char *text)
{
    room->len = 0;
    text_escape(room, bytes_of_text(text), 0);
    return buffer_text(room);
}

static const char *state_of(struct json_object *session)
{
    if (!json_get_bool(session, "open"))
        return "finished";
    return json_get_bool(session, "recording") ? "recording" : "paused";
}

void listing_print_sessions(const struct link *link)
{
    SCOPED(buffer) struct buffer room = {0};
    struct json_object *current = link_session(link), *session;
    printf("  %-9s %12s %8s  %s\n", "STATE", "EVENTS", "LOST", "SESSION");
    for (size_t i = 0; (session = status_element(link->status, "sessions", i)); i++)
        printf("%c %-9s %12" PRIu64 " %8" PRIu64 "  %s\n", session == current ? '*' : ' ',
               state_of(session), json_get_number(session, "events"),
               json_get_number(session, "lost"),
               safe(&room, file_path_shorten(status_text(session, "path"))));
}

static int busiest_first(const void *first, const void *second)
{
    struct json_object *const *a = first, *const *b = second;
    uint64_t hits_a = json_get_number(*a, "hits"), hits_b = json_get_number(*b, "hits");
    if (hits_a != hits_b)
        return hits_a > hits_b ? -1 : 1;
    return strcmp(status_text(*a, "fn"), status_text(*b, "fn"));
}

static bool is_asked_for(const struct link *link, struct json_object *probe, const char *part)
{
    return strcmp(status_text(probe, "base"), status_text(link->status, "base")) == 0 &&
           strstr(status_text(probe, "fn"), part);
}

static void probe_print(struct json_object *probe)
{
    SCOPED(buffer) struct buffer room = {0};
    const char *reason = status_text(probe, "reason");
    printf("  %s", safe(&room, status_text(probe, "fn")));
    printf("@%s", safe(&room, status_text(probe, "module")));
    printf("%s%s\n", *reason ? ": " : "", safe(&room, reason));
}

static void gaps_print(const struct link *link, const char *part)
{
    SCOPED(buffer) struct buffer room = {0};
    struct json_object *gap;
    for (size_t i = 0; (gap = status_element(link->status, "base_pending", i)); i++)
        if (strstr(json_object_get_string(gap), part))
            printf("%12s  %-6s  %s\n", "pending", "", safe(&room, json_object_get_string(gap)));
    for (size_t i = 0; (gap = status_element(link->status, "missed", i)); i++) {
        if (is_asked_for(link, gap, part)) {
            printf("%12s  %-6s", "missed", "");
            probe_print(gap);
        }
    }
}

void listing_print_probes(const struct link *link, const char *part)
{
    VEC(struct json_object *) probes = {0};
    struct json_object *probe;
    for (size_t i = 0; (probe = status_element(link->status, "probes", i)); i++)
        if (is_asked_for(link, probe, part))
            vec_push(&probes, probe);
    vec_sort(&probes, busiest_first);

    SCOPED(buffer) struct buffer room = {0};
    printf("%12s  %-6s  %s\n", "HITS", "ENGINE", "FUNCTION");
    vec_foreach(each, &probes) {
        printf("%12" PRIu64 "  %-6s", json_get_number(*each, "hits"),
               safe(&room, status_text(*each, "engine")));
        probe_print(*each);
    }
    vec_free(&probes);
    gaps_print(link, part);
}

char *listing_prompt(const struct link *link)
{
    SCOPED(buffer) struct buffer room = {0};
    struct json_object *session = link_session(link);
    bool is_open = json_get_bool(link->status, "open");
    const char *path = session && json_get_bool(session, "open")
                           ? status_text(session, "path")
                           : status_text(link->status, "base");
    path = !*path && link->base ? link->base : path;
    const char *state = !is_open                                ? "stopped"
                        : json_get_bool(link->status, "paused") ? "paused"
                                                                : "recording";
    return xasprintf("%d %s %s> ", link->pid, safe(&room, basename(path)), state);
}

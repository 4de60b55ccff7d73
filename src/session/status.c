#include "session/status.h"

#include "base/text.h"
#include "formats/json/put.h"

#include <inttypes.h>

enum {
    MAX_FINISHED_JSON = 1000, /* of each base, the newest */
    MAX_FINISHED_TEXT = 10,
    MAX_PROBES_TEXT = 50, /* the most often hit */
    MAX_IDLE_TEXT = 10,   /* rows, past which those with no hits are left out */
};

static const char *state_of(const struct recording *recording)
{
    return !recording_is_active(recording) ? "paused"
           : recording->store              ? "recording"
                                           : "in memory";
}

/* If a session is open, it is the last. */
static void sessions_list(struct recording *recording, size_t most, struct session_rows *out)
{
    struct archive *archive = &recording->archive;
    archive_list(archive, most, out);
    if (recording->store) {
        struct store_totals totals = store_totals(recording->store);
        vec_push(out, (struct session_row){xstrdup(archive_path(archive, recording->store)),
                                           totals.events, totals.lost});
    } else if (recording->ring) {
        struct ring_totals totals = ring_totals(recording->ring);
        vec_push(out, (struct session_row){xstrdup(archive->base), totals.events, totals.lost});
    }
}

static void json_sessions(struct recording *recording, struct buffer *out)
{
    SCOPED(session_rows) struct session_rows rows = {0};
    sessions_list(recording, MAX_FINISHED_JSON, &rows);
    vec_foreach(row, &rows) {
        bool is_open = recording_is_open(recording) && row == &vec_last(&rows);
        json_element_open(out);
        json_member_text(out, "path", row->path);
        json_member_text(out, "base", recording->archive.base);
        json_member_bool(out, "open", is_open);
        json_member_bool(out, "recording", is_open && recording_is_active(recording));
        json_member_number(out, "events", row->events);
        json_member_number(out, "lost", row->lost);
        if (is_open && recording->ring)
            json_member_number(out, "ring", recording->ring_size);
        buffer_add_byte(out, '}');
    }
}

static void json_watch_open(const struct watch *watch, struct buffer *out)
{
    json_element_open(out);
    json_member_text(out, "fn", watch->definition.function);
    json_member_text(out, "module", watch->definition.module);
    json_member_text(out, "base", watch->recording->archive.base);
}

/* One that was missed in some process or for some call can still have hits in others. */
static bool is_at_work(const struct watch *watch)
{
    return !watch->missed || watch->hits;
}

static void json_probes(struct recording *recording, struct buffer *out)
{
    vec_foreach(watch, &recording->watches.current) {
        if (!is_at_work(*watch))
            continue;
        json_watch_open(*watch, out);
        json_member_text(out, "engine", (*watch)->definition.engine);
        if ((*watch)->fallback)
            json_member_text(out, "reason", (*watch)->fallback);
        json_member_number(out, "hits", (*watch)->hits);
        json_member_number(out, "throttled_ns", (*watch)->throttled_ns);
        buffer_add_byte(out, '}');
    }
}

static void json_missed(struct recording *recording, struct buffer *out)
{
    vec_foreach(watch, &recording->watches.current) {
        if (!(*watch)->missed)
            continue;
        json_watch_open(*watch, out);
        json_member_text(out, "reason", (*watch)->missed);
        buffer_add_byte(out, '}');
    }
}

static void json_pending(struct recording *recording, struct buffer *out)
{
    vec_foreach(choice, &recording->spec.choices) {
        if (!spec_set_is_pending(&recording->spec, *choice))
            continue;
        json_put_separator(out);
        json_put_text(out, (*choice)->rule->text);
    }
}

static void json_array(const struct tracer *tracer, const char *key,
                       void add(struct recording *, struct buffer *), struct buffer *out)
{
    json_member_open(out, key, '[');
    vec_foreach(recording, &tracer->recordings)
        add(*recording, out);
    buffer_add_byte(out, ']');
}

void status_write_json(const struct tracer *tracer, struct recording *addressed, struct buffer *out)
{
    buffer_add_byte(out, '{');
    json_member_number(out, "tracer", getpid());
    json_member_open(out, "pids", '[');
    vec_foreach(pid, &tracer->targets.pids) {
        json_put_separator(out);
        number_put(out, *pid);
    }
    buffer_add_byte(out, ']');
    json_member_number(out, "processes", engine_process_count(tracer->targets.engine));
    json_member_text(out, "base", addressed->archive.base);
    json_member_bool(out, "open", recording_is_open(addressed));
    json_member_bool(out, "paused", addressed->is_paused);
    json_array(tracer, "sessions", json_sessions, out);
    json_array(tracer, "probes", json_probes, out);
    json_array(tracer, "pending", json_pending, out);
    json_member_open(out, "base_pending", '[');
    json_pending(addressed, out);
    buffer_add_byte(out, ']');
    json_array(tracer, "missed", json_missed, out);
    json_member_open(out, "warnings", '[');
    vec_foreach(warning, &tracer->targets.warnings) {
        json_put_separator(out);
        json_put_text(out, *warning);
    }
    buffer_add_byte(out, ']');
    buffer_add_text(out, "}\n");
}

/* Names and paths come from targets and clients. */
PRINTF(2, 3) static void line_add(struct buffer *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *line = xvasprintf(format, args);
    va_end(args);
    text_escape(out, bytes_of_text(line), 0);
    buffer_add_byte(out, '\n');
}

static void text_sessions(struct recording *recording, struct buffer *out)
{
    SCOPED(session_rows) struct session_rows rows = {0};
    sessions_list(recording, MAX_FINISHED_TEXT, &rows);
    line_add(out, "  %-10s %12s %8s  %s", "STATE", "EVENTS", "LOST", "SESSION");
    vec_foreach(row, &rows) {
        bool is_open = recording_is_open(recording) && row == &vec_last(&rows);
        line_add(out, "  %-10s %12" PRIu64 " %8" PRIu64 "  %s",
                 is_open ? state_of(recording) : "finished", row->events, row->lost, row->path);
    }
    if (!recording_is_open(recording))
        line_add(out, "  no session of %s is open", recording->archive.base);
}

static int compare_hits(const void *a, const void *b)
{
    const struct watch *first = *(struct watch *const *)a, *second = *(struct watch *const *)b;
    if (first->hits != second->hits)
        return first->hits > second->hits ? -1 : 1;
    return strcmp(first->definition.function, second->definition.function);
}

static void text_probes(const struct recording *recording, struct buffer *out)
{
    struct watches sorted = {0};
    vec_foreach(watch, &recording->watches.current)
        if (is_at_work(*watch))
            vec_push(&sorted, *watch);
    vec_sort(&sorted, compare_hits);
    size_t shown = sorted.len < MAX_PROBES_TEXT ? sorted.len : MAX_PROBES_TEXT;
    while (shown > MAX_IDLE_TEXT && !sorted.items[shown - 1]->hits)
        shown--;
    if (shown) {
        buffer_add_byte(out, '\n');
        line_add(out, "  %-10s %12s  %s", "ENGINE", "HITS", "FUNCTION");
    }
    for (size_t i = 0; i < shown; i++) {
        const struct definition *definition = &sorted.items[i]->definition;
        const char *fallback = sorted.items[i]->fallback;
        line_add(out, "  %-10s %12" PRIu64 "  %s@%s%s%s%s", definition->engine,
                 sorted.items[i]->hits, definition->function, definition->module,
                 sorted.items[i]->throttled_ns ? " (throttled)" : "", fallback ? ": " : "",
                 fallback ? fallback : "");
    }
    if (shown < sorted.len)
        line_add(out, "  and %zu more%s; --json lists them", sorted.len - shown,
                 sorted.items[shown]->hits ? "" : " with no hits");
    vec_free(&sorted);
}

static void text_gaps(const struct recording *recording, struct buffer *out)
{
    vec_foreach(choice, &recording->spec.choices)
        if (spec_set_is_pending(&recording->spec, *choice))
            line_add(out, "  pending: -%c %s", (*choice)->rule->kind, (*choice)->rule->text);
    vec_foreach(watch, &recording->watches.current)
        if ((*watch)->missed)
            line_add(out, "  missed: %s@%s: %s", (*watch)->definition.function,
                     (*watch)->definition.module, (*watch)->missed);
}

void status_write_text(const struct tracer *tracer, struct buffer *out)
{
    size_t processes = engine_process_count(tracer->targets.engine);
    line_add(out, "ptracer %d holds %zu process%s: %s", getpid(), processes,
             processes == 1 ? "" : "es", tracer->targets.command_line);
    vec_foreach(warning, &tracer->targets.warnings)
        line_add(out, "warning: %s", *warning);
    vec_foreach(recording, &tracer->recordings) {
        buffer_add_byte(out, '\n');
        text_sessions(*recording, out);
        text_probes(*recording, out);
        text_gaps(*recording, out);
    }
}

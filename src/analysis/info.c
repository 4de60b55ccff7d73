#include "analysis/info.h"

#include "base/clock.h"
#include "base/say.h"
#include "formats/json/put.h"
#include "formats/store/names.h"
#include "formats/text/show.h"

enum {
    MAX_PROBES_SHOWN = 20 /* of those with nothing to explain */
};

struct thread_count {
    int32_t pid, tid;
    uint64_t events;
};

struct census {
    struct source *source;
    uint64_t events, calls, unwound, cut;
    VEC(struct thread_count *) threads;
    struct map by_id;
    struct thread_count *recent;
    struct notes changes; /* of spec */
};

static void count_thread(struct census *census, const struct event *event)
{
    struct thread_count *thread = census->recent;
    if (!thread || thread->tid != event->tid || thread->pid != event->pid) {
        uint64_t key = (uint64_t)(uint32_t)event->pid << 32 | (uint32_t)event->tid;
        thread = map_get(&census->by_id, key);
        if (!thread) {
            thread = NEW(struct thread_count);
            *thread = (struct thread_count){event->pid, event->tid, 0};
            map_put(&census->by_id, key, thread);
            vec_push(&census->threads, thread);
        }
        census->recent = thread;
    }
    thread->events++;
}

static void census_take(void *context, const struct event *event, struct stack *stack UNUSED,
                        struct open_call *call UNUSED)
{
    struct census *census = context;
    census->events++;
    census->calls += event->kind == EVENT_ENTER;
    census->unwound += event->how == EXIT_UNWIND;
    census->cut += event->how == EXIT_CUT;
    if (event->kind == EVENT_SPEC) {
        AUTO_FREE char *text =
            xasprintf("%.*s", (int)event->text.len, event->text.data ?: (const uint8_t *)"");
        notes_add(&census->changes, &(struct note){NOTE_OPTION, .name = text});
    } else if (event->kind != EVENT_THROTTLED) {
        count_thread(census, event);
    }
}

static int compare_threads(const void *one, const void *other)
{
    const struct thread_count *a = *(struct thread_count *const *)one;
    const struct thread_count *b = *(struct thread_count *const *)other;
    return (a->pid > b->pid) - (a->pid < b->pid) ?: (a->tid > b->tid) - (a->tid < b->tid);
}

/** Damage can cost a session its notes, but every chunk has its definitions. */
static void note_recorded_probes(struct source *source)
{
    vec_foreach(each, &source->catalog->definitions) {
        struct note note = {NOTE_PROBE, .name = (*each)->function, .module = (*each)->module,
                            .engine = (*each)->engine};
        if (!notes_find(&source->notes, &note))
            notes_add(&source->notes, &note);
    }
}

static const char *state_of(const struct source *source)
{
    return source->is_live             ? "recording"
           : !source->summary.complete ? "incomplete"
           : source->is_damaged        ? "damaged"
                                       : "complete";
}

static void put_date(struct buffer *out, const struct summary *summary)
{
    time_t seconds = (time_t)(summary->start_time / SECOND);
    struct tm local;
    char text[64] = "unknown";
    if (seconds && localtime_r(&seconds, &local))
        strftime(text, sizeof text, "%F %T %z", &local);
    buffer_add_text(out, text);
}

static void put_common_json(struct buffer *out, const struct source *source)
{
    json_member_text(out, "path", source->path);
    json_member_bool(out, "complete", source_is_complete(source));
    json_member_text(out, "state", state_of(source));
    json_member_text(out, "command", source->summary.command);
    json_member_number(out, "start_time", source->summary.start_time);
    json_member_number(out, "start_ts", source->summary.start_ts);
    json_member_number(out, "end_ts", source_end_ts(source));
    json_member_number(out, "bytes", source->size);
}

static void put_notes_json(struct buffer *out, const char *key, const struct notes *notes,
                           enum note_kind kind)
{
    json_member_open(out, key, '[');
    vec_foreach(note, &notes->of[kind]) {
        json_put_separator(out);
        if (kind == NOTE_OPTION) {
            json_put_text(out, (*note)->name);
            continue;
        }
        buffer_add_byte(out, '{');
        note_put_members(out, *note);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void put_json(struct buffer *out, const struct reading *reading, const struct census *census)
{
    const struct source *source = census->source;
    buffer_add_byte(out, '{');
    put_common_json(out, source);
    json_member_number(out, "version", source->summary.version ?: FORMAT_VERSION);
    json_member_text(out, "format", source->summary.form == STORE_JSON ? "json" : "binary");
    json_member_text(out, "writer", source->summary.writer);
    json_member_text(out, "host", source->summary.host);
    json_member_text(out, "kernel", source->summary.kernel);
    json_member_number(out, "events", census->events);
    json_member_number(out, "calls", census->calls);
    json_member_number(out, "unwound", census->unwound);
    json_member_number(out, "cut", census->cut);
    json_member_number(out, "lost", reading->lost);
    json_member_number(out, "throttled", reading->throttled);
    if (reading->throttled)
        buffer_add_text(out, ",\"throttled_estimated\":true");
    json_member_number(out, "missing", source->missing);
    json_member_open(out, "threads", '[');
    vec_foreach(each, &census->threads) {
        json_element_open(out);
        json_member_number(out, "pid", (uint32_t)(*each)->pid);
        json_member_number(out, "tid", (uint32_t)(*each)->tid);
        json_member_text(out, "name",
                         reading_thread_name(reading, (*each)->pid, (*each)->tid) ?: "");
        json_member_number(out, "events", (*each)->events);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
    put_notes_json(out, "specs", &source->notes, NOTE_OPTION);
    put_notes_json(out, "later_specs", &census->changes, NOTE_OPTION);
    put_notes_json(out, "modules", &source->notes, NOTE_MODULE);
    put_notes_json(out, "probes", &source->notes, NOTE_PROBE);
    put_notes_json(out, "missed", &source->notes, NOTE_MISSED);
    put_notes_json(out, "warnings", &source->notes, NOTE_WARNING);
    json_member_open(out, "problems", '[');
    vec_foreach(problem, &source->problems) {
        json_put_separator(out);
        json_put_text(out, *problem);
    }
    buffer_add_text(out, "]}\n");
}

/** Ends the line before, and starts one that has the label if it is the first of its kind. */
static void start_line(struct buffer *out, const char *label, bool is_first)
{
    buffer_printf(out, "\n%-10s", is_first ? label : "");
}

static void put_line(struct buffer *out, const char *label, const char *text)
{
    if (!text)
        return;
    start_line(out, label, true);
    show_name(out, text);
}

static void put_part(struct buffer *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    buffer_add_text(out, before);
    show_name(out, text);
    buffer_add_text(out, after);
}

static void put_notes(struct buffer *out, const char *label, const struct notes *notes,
                      enum note_kind kind)
{
    size_t shown = 0;
    vec_foreach(each, &notes->of[kind]) {
        const struct note *note = *each;
        if (kind == NOTE_PROBE && !note->detail && shown >= MAX_PROBES_SHOWN)
            continue;
        start_line(out, label, !shown++);
        show_name(out, note->name);
        put_part(out, "@", note->module, "");
        put_part(out, "  (", note->engine, ")");
        put_part(out, kind == NOTE_MODULE ? "  build ID " : ": ", note->detail, "");
    }
    if (shown < notes->of[kind].len) {
        start_line(out, label, false);
        buffer_printf(out, "and %zu more, which --json lists", notes->of[kind].len - shown);
    }
}

static void put_count(struct buffer *out, uint64_t count, const char *what)
{
    if (count)
        buffer_printf(out, ", %lu %s", count, what);
}

static void put_text(struct buffer *out, const struct reading *reading, const struct census *census)
{
    const struct source *source = census->source;
    const struct summary *summary = &source->summary;
    buffer_printf(out, "%-10s", "session");
    show_name(out, source->path);
    buffer_printf(out, " (%s)", state_of(source));
    put_line(out, "command", summary->command);
    put_line(out, "host", summary->host);
    put_part(out, ", ", summary->kernel, "");
    start_line(out, "started", true);
    put_date(out, summary);
    start_line(out, "duration", true);
    show_duration(out, source_end_ts(source) - summary->start_ts, 0);
    start_line(out, "format", true);
    buffer_printf(out, "%s, version %lu, %lu bytes",
                  summary->form == STORE_JSON ? "json" : "binary",
                  summary->version ?: FORMAT_VERSION, source->size);
    put_part(out, ", written by ", summary->writer, "");
    start_line(out, "calls", true);
    number_put(out, census->calls);
    put_count(out, census->unwound, "unwound");
    put_count(out, census->cut, "cut");
    if (reading->throttled)
        buffer_add_text(out, ", and an unknown number throttled");
    start_line(out, "events", true);
    buffer_printf(out, "%lu, %lu lost", census->events, reading->lost);
    put_count(out, source->missing, "missing from the file");
    put_notes(out, "specs", &source->notes, NOTE_OPTION);
    put_notes(out, "later", &census->changes, NOTE_OPTION);
    vec_foreach(each, &census->threads) {
        const struct thread_count *thread = *each;
        start_line(out, "threads", each == census->threads.items);
        buffer_printf(out, "%d", thread->tid);
        put_part(out, " (", reading_thread_name(reading, thread->pid, thread->tid), ")");
        buffer_printf(out, " of process %d: %lu events", thread->pid, thread->events);
    }
    put_notes(out, "modules", &source->notes, NOTE_MODULE);
    put_notes(out, "probes", &source->notes, NOTE_PROBE);
    put_notes(out, "missed", &source->notes, NOTE_MISSED);
    put_notes(out, "warnings", &source->notes, NOTE_WARNING);
    vec_foreach(problem, &source->problems)
        put_line(out, problem == source->problems.items ? "problems" : "", *problem);
    buffer_add_byte(out, '\n');
}

void info_write(struct reading *reading, bool as_json, struct output *output)
{
    struct census census = {.source = reading->sources.items[0]};
    reading_scan(reading, &(struct consumer){0, census_take, &census, NULL}, output);
    vec_sort(&census.threads, compare_threads);
    note_recorded_probes(census.source);
    (as_json ? put_json : put_text)(&output->text, reading, &census);
    vec_foreach(thread, &census.threads)
        free(*thread);
    vec_free(&census.threads);
    map_free(&census.by_id);
    notes_free(&census.changes);
}

static void list_session(const char *path, bool as_json, struct buffer *out)
{
    SCOPED(catalog) struct catalog catalog = {0};
    AUTO(source) struct source *source = NULL;
    say_error(source_open(path, &catalog, &source));
    if (!source)
        return;
    if (as_json) {
        json_element_open(out);
        put_common_json(out, source);
        json_member_number(out, "events", source->events);
        buffer_add_byte(out, '}');
        return;
    }
    size_t start = out->len;
    put_date(out, &source->summary);
    align_right(out, start, strlen("2000-01-01 00:00:00 +0000"));
    show_duration(out, source_end_ts(source) - source->summary.start_ts, DURATION_WIDTH + 2);
    buffer_printf(out, " %11lu %11lu  %-10s  ", source->events, source->size, state_of(source));
    show_name(out, path);
    put_part(out, "  (", source->summary.command, ")");
    buffer_add_byte(out, '\n');
}

struct error *info_list(char *const *bases, size_t count, bool as_json, struct output *output)
{
    struct buffer *out = &output->text;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *newest = NULL;
        TRY(session_find(bases[i], &newest));
    }
    if (as_json)
        buffer_add_byte(out, '[');
    else
        buffer_printf(out, "%-25s %11s %11s %11s  %-10s  SESSION\n", "STARTED", "DURATION",
                      "EVENTS", "BYTES", "STATE");
    for (size_t i = 0; i < count; i++) {
        SCOPED(session_numbers) struct session_numbers numbers = base_list(bases[i]);
        if (path_is_session(bases[i]))
            list_session(bases[i], as_json, out);
        vec_foreach(number, &numbers) {
            AUTO_FREE char *path = base_session(bases[i], *number);
            if (path_is_session(path))
                list_session(path, as_json, out);
        }
    }
    buffer_add_text(out, as_json ? "]\n" : "");
    return NULL;
}

#include "formats/store/notes.h"

#include "formats/json/get.h"
#include "formats/json/put.h"

static const char *const form_names[] = {[STORE_BINARY] = "binary", [STORE_JSON] = "json"};

void summary_put_json(struct buffer *out, const struct summary *summary)
{
    buffer_add_byte(out, '{');
    json_member_text(out, "ev", "session");
    json_member_text(out, "magic", "ptracer");
    json_member_number(out, "version", summary->version);
    json_member_text(out, "format", form_names[summary->form]);
    json_member_text(out, "writer", summary->writer);
    json_member_text(out, "command", summary->command);
    json_member_text(out, "host", summary->host);
    json_member_text(out, "kernel", summary->kernel);
    json_member_number(out, "start_time", summary->start_time);
    json_member_number(out, "start_ts", summary->start_ts);
    json_member_bool(out, "complete", summary->complete);
    if (summary->complete) {
        json_member_number(out, "end_ts", summary->end_ts);
        json_member_number(out, "events", summary->events);
        json_member_number(out, "lost", summary->lost);
    }
    buffer_add_text(out, "}\n");
}

static char *copy_text(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

bool summary_parse(struct json_object *object, struct summary *summary)
{
    static const char *const magic[] = {"ptracer"};
    if (json_get_choice(object, "magic", magic, 1) < 0 || !json_get_number(object, "version"))
        return false;
    summary_free(summary);
    *summary = (struct summary){
        .version = json_get_number(object, "version"),
        .form = json_get_choice(object, "format", form_names, COUNT(form_names)) == STORE_JSON,
        .writer = copy_text(json_get_text(object, "writer")),
        .command = copy_text(json_get_text(object, "command")),
        .host = copy_text(json_get_text(object, "host")),
        .kernel = copy_text(json_get_text(object, "kernel")),
        .start_time = json_get_number(object, "start_time"),
        .start_ts = json_get_number(object, "start_ts"),
        .end_ts = json_get_number(object, "end_ts"),
        .events = json_get_number(object, "events"),
        .lost = json_get_number(object, "lost"),
        .complete = json_get_bool(object, "complete"),
    };
    return true;
}

void summary_free(struct summary *summary)
{
    free(summary->command);
    free(summary->host);
    free(summary->kernel);
    free(summary->writer);
    *summary = (struct summary){0};
}

static const char *const kind_names[NOTE_KINDS] = {"module", "option", "probe",
                                                   "missed", "thread", "warning"};
static const char *const name_keys[NOTE_KINDS] = {"path", "text", "fn", "fn", "name", "text"};

static const char *detail_key(enum note_kind kind)
{
    return kind == NOTE_MODULE ? "build_id" : "reason";
}

void note_put_members(struct buffer *out, const struct note *note)
{
    if (note->kind == NOTE_THREAD) {
        json_member_number(out, "pid", (uint32_t)note->pid);
        json_member_number(out, "tid", (uint32_t)note->tid);
    }
    json_member_text(out, name_keys[note->kind], note->name);
    if (note->module)
        json_member_text(out, "module", note->module);
    if (note->engine)
        json_member_text(out, "engine", note->engine);
    if (note->detail)
        json_member_text(out, detail_key(note->kind), note->detail);
}

void note_put_json(struct buffer *out, const struct note *note)
{
    buffer_add_byte(out, '{');
    json_member_text(out, "ev", kind_names[note->kind]);
    note_put_members(out, note);
    buffer_add_text(out, "}\n");
}

static uint64_t hash_text(const char *text)
{
    return text ? map_hash(text, strlen(text)) : 0;
}

/** Two builds of one path are two modules; for the other kinds the detail can change. */
static uint64_t subject_of(const struct note *note)
{
    if (note->kind == NOTE_THREAD)
        return (uint64_t)(uint32_t)note->pid << 32 | (uint32_t)note->tid;
    uint64_t parts[] = {note->kind, hash_text(note->name),
                        hash_text(note->kind == NOTE_MODULE ? note->detail : note->module)};
    return map_hash(parts, sizeof parts);
}

static void free_texts(struct note *note)
{
    free((char *)note->name);
    free((char *)note->module);
    free((char *)note->engine);
    free((char *)note->detail);
}

struct note *notes_find(const struct notes *notes, const struct note *like)
{
    struct note *kept = map_get(&notes->by_subject, subject_of(like));
    bool is_same = kept && kept->kind == like->kind &&
                   (like->kind == NOTE_THREAD || !strcmp(kept->name, like->name));
    return is_same ? kept : NULL;
}

void notes_add(struct notes *notes, const struct note *note)
{
    struct note *kept = note->kind == NOTE_OPTION ? NULL : notes_find(notes, note);
    if (kept) {
        free_texts(kept);
    } else {
        kept = NEW(struct note);
        vec_push(&notes->of[note->kind], kept);
        map_put(&notes->by_subject, subject_of(note), kept);
    }
    *kept = *note;
    kept->name = xstrdup(note->name);
    kept->module = copy_text(note->module);
    kept->engine = copy_text(note->engine);
    kept->detail = copy_text(note->detail);
}

bool notes_parse(struct notes *notes, struct json_object *object)
{
    int kind = json_get_choice(object, "ev", kind_names, NOTE_KINDS);
    if (kind < 0)
        return false;
    notes_add(notes, &(struct note){.kind = kind,
                                    .pid = (int32_t)json_get_number(object, "pid"),
                                    .tid = (int32_t)json_get_number(object, "tid"),
                                    .name = json_get_text(object, name_keys[kind]) ?: "",
                                    .module = json_get_text(object, "module"),
                                    .engine = json_get_text(object, "engine"),
                                    .detail = json_get_text(object, detail_key(kind))});
    return true;
}

const char *notes_thread_name(const struct notes *notes, int32_t pid, int32_t tid)
{
    struct note thread = {.kind = NOTE_THREAD, .pid = pid, .tid = tid};
    const struct note *note = notes_find(notes, &thread);
    return note ? note->name : NULL;
}

void notes_free(struct notes *notes)
{
    for (size_t kind = 0; kind < NOTE_KINDS; kind++) {
        vec_foreach(note, &notes->of[kind]) {
            free_texts(*note);
            free(*note);
        }
        vec_free(&notes->of[kind]);
    }
    map_free(&notes->by_subject);
}

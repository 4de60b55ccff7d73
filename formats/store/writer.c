#include "formats/store/writer.h"

#include "base/clock.h"
#include "formats/json/put.h"
#include "formats/store/catalog.h"
#include "formats/store/folder.h"
#include "formats/store/lines.h"
#include "formats/store/notes.h"
#include "formats/store/spool.h"

#include <sys/utsname.h>

#define FLUSH_INTERVAL (SECOND / 2)

enum {
    BATCH_BYTES = 2 << 20,
    MAX_NOTE_TEXT = 64 << 10,
};

/** What the store keeps of a definition. */
struct known {
    struct buffer json;
    uint64_t batch;    /* the last one that it was written in, from 1 */
    uint64_t usual_in; /* the same, if batch_add_usual can take its events; else 0 */
    uint32_t index;    /* there */
    bool is_too_large;
    bool needs_raw;
};

struct store {
    /* For store_place, which another thread may run: the others leave these alone meanwhile. */
    char *base;
    struct buffer header, first_summary;
    struct folder folder;

    struct summary summary;
    struct spool *spool;
    struct batch *batch;
    uint64_t batch_number;
    uint64_t deadline;
    bool failed;
    VEC(struct known) known; /* by id */
    struct json_values values;
    struct buffer stand_ins; /* for values that are too large */
};

static void set_start(struct summary *summary, uint64_t start_ts)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    summary->start_ts = start_ts;
    summary->start_time =
        (uint64_t)wall.tv_sec * SECOND + (uint64_t)wall.tv_nsec - (clock_now() - start_ts);
}

static void store_free(struct store *store)
{
    folder_close(&store->folder);
    free(store->base);
    buffer_free(&store->header);
    buffer_free(&store->first_summary);
    vec_foreach(known, &store->known)
        buffer_free(&known->json);
    vec_free(&store->known);
    json_values_free(&store->values);
    buffer_free(&store->stand_ins);
    batch_free(store->batch);
    summary_free(&store->summary);
    free(store);
}

struct error *store_new(const struct store_options *options, struct store **out)
{
    struct utsname system = {0};
    uname(&system);
    struct store *store = NEW(struct store);
    *store = (struct store){
        .base = xstrdup(options->base),
        .summary = {.version = FORMAT_VERSION,
                    .form = options->form,
                    .command = options->command ? xstrndup(options->command, MAX_NOTE_TEXT) : NULL,
                    .host = xstrdup(system.nodename),
                    .kernel = xasprintf("%s %s %s", system.sysname, system.release, system.machine),
                    .writer = xstrdup(PACKAGE_STRING)},
        .batch = NEW(struct batch),
        .batch_number = 1,
        .deadline = clock_now() + FLUSH_INTERVAL,
    };
    set_start(&store->summary, options->start_ts);
    summary_put_json(&store->first_summary, &store->summary);
    if (options->form == STORE_JSON) {
        summary_put_json(&store->header, &store->summary);
    } else {
        file_header_put(&store->header);
        summary_put_json(&store->batch->notes, &store->summary);
    }
    struct error *err = spool_start(options->form, store->header.len, &store->spool);
    if (err)
        store_free(store);
    else
        *out = store;
    return err;
}

struct error *store_place(struct store *store)
{
    struct error *err =
        folder_create(store->base, store->summary.form, buffer_bytes(&store->header),
                      buffer_bytes(&store->first_summary), &store->folder);
    spool_connect(store->spool, err ? -1 : store->folder.stream);
    return err;
}

const char *store_path(const struct store *store)
{
    return store->folder.path;
}

void store_set_start(struct store *store, uint64_t start_ts)
{
    set_start(&store->summary, start_ts);
    summary_put_json(&store->batch->notes, &store->summary);
}

static __attribute__((noinline)) void flush(struct store *store)
{
    if (!batch_size(store->batch))
        return;
    store->batch = spool_swap(store->spool, store->batch);
    store->batch_number++;
}

static __attribute__((noinline)) struct known *introduce(struct store *store,
                                                         const struct definition *definition)
{
    while (store->known.len <= definition->id)
        vec_push(&store->known, (struct known){0});
    struct known *known = &store->known.items[definition->id];
    bool is_json = store->summary.form == STORE_JSON;
    if (!known->batch) {
        known->is_too_large = !definition_put_json(&known->json, definition);
        known->needs_raw = is_json && line_needs_raw(definition);
        if (is_json)
            line_put_definition(&store->batch->notes, definition->id, buffer_bytes(&known->json));
    }
    if (!is_json)
        known->index = batch_define(store->batch, buffer_bytes(&known->json));
    known->batch = store->batch_number;
    known->usual_in = is_json || known->is_too_large ? 0 : known->batch;
    return known;
}

static size_t frame_size(const struct frame *frame)
{
    return 32 + strlen(frame->function ?: "") + strlen(frame->module ?: "") +
           strlen(frame->file ?: "");
}

/** The event, less what a reader would refuse. */
static __attribute__((noinline)) struct event within_limits(struct store *store, struct event event,
                                                            bool drop_values)
{
    if (event.kind <= EVENT_INLINE && (drop_values || event.values.len > MAX_EVENT_BYTES)) {
        store->stand_ins.len = 0;
        for (size_t i = event_fields(&event).len; i > 0; i--)
            value_put_status(&store->stand_ins, VALUE_TOO_LARGE);
        event.values = buffer_bytes(&store->stand_ins);
    }
    if (event.text.len > MAX_EVENT_BYTES)
        event.text.len = MAX_EVENT_BYTES;
    size_t size = event.values.len + event.text.len, kept = 0;
    while (kept < event.frame_count && kept < MAX_FRAMES &&
           (size += frame_size(&event.frames[kept])) <= MAX_EVENT_BYTES)
        kept++;
    event.frame_count = kept;
    return event;
}

static __attribute__((noinline)) void write_any(struct store *store, const struct event *event)
{
    static const struct known nameless;
    const struct known *known = &nameless;
    if (event_names_function(event->kind)) {
        uint32_t id = event->definition->id;
        known = id < store->known.len && store->known.items[id].batch == store->batch_number
                    ? &store->known.items[id]
                    : introduce(store, event->definition);
    } else if (event->kind == EVENT_LOST) {
        store->summary.lost += event->count;
    }
    store->summary.events++;

    struct event smaller;
    if (known->is_too_large || event->frame_count ||
        event->values.len + event->text.len > MAX_EVENT_BYTES) {
        smaller = within_limits(store, *event, known->is_too_large);
        event = &smaller;
    }
    struct batch *batch = store->batch;
    if (store->summary.form == STORE_JSON)
        line_put_event(&store->values, &batch->notes, event, known->needs_raw);
    else
        batch_add(batch, event, known->index);
    if (batch->header.events == MAX_CHUNK_EVENTS || batch_size(batch) >= BATCH_BYTES)
        flush(store);
}

void store_write(struct store *store, const struct event *event)
{
    if (event->kind <= EVENT_EXIT && event->definition->id < store->known.len) {
        const struct known *known = &store->known.items[event->definition->id];
        struct batch *batch = store->batch;
        if (known->usual_in == store->batch_number && batch->header.events < MAX_CHUNK_EVENTS - 1 &&
            batch_add_usual(batch, event, known->index)) {
            store->summary.events++;
            return;
        }
    }
    write_any(store, event);
}

size_t store_write_series(struct store *store, const struct series *series)
{
    uint32_t id = series->model.definition->id;
    if (id >= store->known.len || store->known.items[id].usual_in != store->batch_number)
        return 0;
    size_t room = (MAX_CHUNK_EVENTS - 1 - store->batch->header.events) / 2;
    size_t count = batch_add_series(store->batch, series, store->known.items[id].index,
                                    series->count < room ? series->count : room);
    store->summary.events += 2 * count;
    return count;
}

static struct error *explain(struct store *store, struct error *err)
{
    if (!err)
        return NULL;
    store->failed = true;
    return error_wrap(err, "%s ends early, and what it holds can be read", store_path(store));
}

struct error *store_tick(struct store *store, uint64_t now)
{
    if (now >= store->deadline) {
        flush(store);
        store->deadline = now + FLUSH_INTERVAL;
    }
    return explain(store, spool_failure(store->spool));
}

void store_flush(struct store *store)
{
    flush(store);
}

uint64_t store_deadline(const struct store *store)
{
    return store->deadline;
}

size_t store_backlog(const struct store *store)
{
    return spool_backlog(store->spool) + batch_size(store->batch);
}

struct store_totals store_totals(const struct store *store)
{
    return (struct store_totals){store->summary.events, store->summary.lost,
                                 spool_estimate(store->spool, batch_size(store->batch))};
}

static void add_note(struct store *store, struct note note)
{
    AUTO_FREE char *name = xstrndup(note.name ?: "", MAX_NOTE_TEXT);
    note.name = name;
    note_put_json(&store->batch->notes, &note);
    if (batch_size(store->batch) >= BATCH_BYTES)
        flush(store);
}

void store_note_module(struct store *store, const char *path, struct bytes build_id)
{
    SCOPED(buffer) struct buffer digits = {0};
    number_put_bytes(&digits, build_id);
    add_note(store, (struct note){NOTE_MODULE, .name = path,
                                  .detail = digits.len ? buffer_text(&digits) : NULL});
}

void store_note_spec(struct store *store, const char *text)
{
    add_note(store, (struct note){NOTE_OPTION, .name = text});
}

void store_note_probe(struct store *store, const char *function, const char *module,
                      const char *engine, const char *reason)
{
    add_note(store, (struct note){NOTE_PROBE, 0, 0, function, module, engine, reason});
}

void store_note_missed(struct store *store, const char *function, const char *module,
                       const char *reason)
{
    add_note(store, (struct note){NOTE_MISSED, 0, 0, function, module, NULL, reason});
}

void store_note_warning(struct store *store, const char *text)
{
    add_note(store, (struct note){NOTE_WARNING, .name = text});
}

void store_note_thread(struct store *store, int32_t pid, int32_t tid, const char *name)
{
    add_note(store, (struct note){NOTE_THREAD, pid, tid, .name = name});
}

struct error *store_close(struct store *store, uint64_t end_ts)
{
    /* The closing record is a batch of its own, since a batch's notes go before its events. */
    flush(store);
    store->summary.complete = true;
    store->summary.end_ts = end_ts;
    summary_put_json(&store->batch->notes, &store->summary);
    flush(store);
    struct error *err = explain(store, spool_finish(store->spool));
    if (!store->failed && store_path(store)) {
        SCOPED(buffer) struct buffer text = {0};
        summary_put_json(&text, &store->summary);
        err = folder_save_summary(&store->folder, buffer_bytes(&text));
    }
    store_free(store);
    return err;
}

void store_discard(struct store *store)
{
    error_free(spool_finish(store->spool));
    if (store_path(store))
        error_free(folder_delete(store_path(store)));
    store_free(store);
}

/*
 * Usage: restore SESSION BASE binary|json [EVENTS_PER_CHUNK [TIMES]]
 *
 * Stores a session again, event for event, so that tests can write one as JSON and have it in
 * either form. TIMES plays it that often, one after the other.
 */
#include "base/say.h"
#include "formats/json/get.h"
#include "formats/store/source.h"
#include "formats/store/writer.h"
#include "model/event_copy.h"

struct recording {
    VEC(struct event) events;
    struct arena arena;
};

static void load(struct source *source, struct recording *recording)
{
    struct event *event;
    for (struct stretch stretch; source_advance(source, &stretch);) {
        for (size_t count = 0; count || (count = source_events(source, &event)); count--, event++) {
            vec_push(&recording->events, *event);
            event_stow(&vec_last(&recording->events),
                       arena_alloc(&recording->arena, event_borrowed_size(event)));
        }
    }
}

static void copy_notes(const struct notes *notes, struct store *store)
{
    vec_foreach(note, &notes->of[NOTE_MODULE]) {
        SCOPED(buffer) struct buffer build_id = {0};
        json_unhex(bytes_of_text((*note)->detail ?: ""), &build_id);
        store_note_module(store, (*note)->name, buffer_bytes(&build_id));
    }
    vec_foreach(note, &notes->of[NOTE_OPTION])
        store_note_spec(store, (*note)->name);
    vec_foreach(note, &notes->of[NOTE_PROBE])
        store_note_probe(store, (*note)->name, (*note)->module, (*note)->engine, (*note)->detail);
    vec_foreach(note, &notes->of[NOTE_MISSED])
        store_note_missed(store, (*note)->name, (*note)->module, (*note)->detail);
    vec_foreach(note, &notes->of[NOTE_THREAD])
        store_note_thread(store, (*note)->pid, (*note)->tid, (*note)->name);
}

static struct error *restore(const char *path, struct store_options options, uint64_t chunk_events,
                             uint64_t times)
{
    SCOPED(catalog) struct catalog catalog = {0};
    AUTO(source) struct source *source = NULL;
    struct store *store = NULL;
    TRY(source_open(path, &catalog, &source));
    options.start_ts = source->summary.start_ts;
    options.command = source->summary.command;
    TRY(store_new(&options, &store));
    TRY(store_place(store));
    copy_notes(&source->notes, store);

    struct recording recording = {0};
    load(source, &recording);
    uint64_t length = source_end_ts(source) - options.start_ts, written = 0;
    for (uint64_t round = 0; round < times; round++) {
        vec_foreach(event, &recording.events) {
            store_write(store, event);
            event->ts += length;
            if (++written == chunk_events) {
                store_flush(store);
                written = 0;
            }
        }
    }
    vec_free(&recording.events);
    arena_free(&recording.arena);
    struct error *err = store_close(store, options.start_ts + length * times);
    return error_first(err, source_is_complete(source) ? NULL : error_new("%s is not whole", path));
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    struct store_options options = {argv[2],
                                    .form = strcmp(argv[3], "json") ? STORE_BINARY : STORE_JSON};
    struct error *err = restore(argv[1], options, argc > 4 ? strtoull(argv[4], NULL, 10) : 0,
                                argc > 5 ? strtoull(argv[5], NULL, 10) : 1);
    int status = err != NULL;
    say_error(err);
    return status;
}

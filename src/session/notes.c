#include "session/notes.h"

void notes_write_image(struct store *store, const struct image *image)
{
    store_note_module(store, image_path(image), image_build_id(image, NULL));
}

void notes_write_watch(struct store *store, const struct watch *watch)
{
    const struct definition *definition = &watch->definition;
    if (watch->missed)
        store_note_missed(store, definition->function, definition->module, watch->missed);
    else
        store_note_probe(store, definition->function, definition->module, definition->engine,
                         watch->fallback);
}

void notes_write_all(struct store *store, const struct targets *targets,
                     const struct spec_set *spec, const struct watch_list *watches)
{
    vec_foreach(known, &targets->images)
        notes_write_image(store, known->image);
    vec_foreach(text, &spec->history)
        store_note_spec(store, *text);
    vec_foreach(watch, &watches->current)
        notes_write_watch(store, *watch);
    /* A process that was let go, or a library that cannot be read, is missing here too. */
    vec_foreach(warning, &targets->warnings)
        store_note_warning(store, *warning);
    map_foreach(entry, &targets->threads) {
        const struct known_thread *thread = entry->value;
        store_note_thread(store, thread->pid, thread->tid, thread->name);
    }
}

/* All that a session holds beside its events. Both forms store it as lines of JSON. */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "formats/store/layout.h"

struct json_object;

/** What session.json says. The stream starts and ends with the same record, so it can be lost. */
struct summary {
    uint64_t version;
    enum store_form form;
    char *command, *host, *kernel, *writer; /* each NULL if unknown */
    uint64_t start_time;                    /* nanoseconds since 1970 at `start_ts` */
    uint64_t start_ts, end_ts;
    uint64_t events, lost;
    bool complete;
};

/** Appends one line. */
void summary_put_json(struct buffer *out, const struct summary *summary);

/** Replaces `summary`, unless the object is no such record. */
bool summary_parse(struct json_object *object, struct summary *summary);
void summary_free(struct summary *summary);

enum note_kind {
    NOTE_MODULE,
    NOTE_OPTION,
    NOTE_PROBE,
    NOTE_MISSED,
    NOTE_THREAD,
    NOTE_WARNING,
    NOTE_KINDS,
};

/** A text that does not apply or is not known is NULL, but `name` never is. */
struct note {
    enum note_kind kind;
    int32_t pid, tid;
    const char *name; /* a module's path, an option, a function, a thread's name or a warning */
    const char *module;
    const char *engine;
    const char *detail; /* a build ID in hexadecimal, or a reason */
};

/** Adds what the note says to an open object. */
void note_put_members(struct buffer *out, const struct note *note);

/** Appends one line. */
void note_put_json(struct buffer *out, const struct note *note);

/** Zeroed is empty. */
struct notes {
    VEC(struct note *) of[NOTE_KINDS]; /* in the order of their first mention */
    struct map by_subject;
};

/** Copies the note, over any earlier one about the same thing; but options add up, in order. */
void notes_add(struct notes *notes, const struct note *note);

/** Adds the note that an object holds. Returns false if it is no note. */
bool notes_parse(struct notes *notes, struct json_object *object);

/** The note about the same thing as this one, or NULL. */
struct note *notes_find(const struct notes *notes, const struct note *like);

/** NULL if the thread was never named. */
const char *notes_thread_name(const struct notes *notes, int32_t pid, int32_t tid);
void notes_free(struct notes *notes);

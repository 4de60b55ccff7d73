/* Events, as they pass from the engine through sessions and the store to the readers. */
#pragma once

#include "base/bytes.h"
#include "model/type.h"

/** One recorded item. */
struct field {
    const char *key; /* "arg1", "req->len", a parameter's name */
    const struct type *type;
    bool is_result; /* the return value: "ret" on an exit, and not one of its "args" */
};

struct fields {
    const struct field *items;
    size_t len;
};

/** A function with one version of its spec. A changed spec is a new definition. Immutable. */
struct definition {
    uint32_t id; /* small, and unique within one tracer or one reader */
    const char *function;
    const char *module; /* a file's base name */
    const char *engine; /* "trap" or "jump" */
    const char *file;   /* where it is declared; NULL if unknown */
    uint32_t line;
    uint64_t size; /* of its code; 0 if unknown */
    struct fields entry, exit;
};

struct frame {
    const char *function, *module, *file; /* each NULL if unknown */
    uint32_t line;
    bool inlined;
    uint64_t address; /* in the module's file, or in the process if it is in no module */
};

/* Stored in traces: append only. */
enum event_kind {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_INLINE,    /* an inlined copy: like an enter, with no exit */
    EVENT_MARK,      /* text */
    EVENT_LOST,      /* count */
    EVENT_SPEC,      /* text: the change, as it was typed */
    EVENT_THROTTLED, /* `definition` was not traced for `dur` before `ts`; `count` is a guess */
};

enum {
    EVENT_KINDS = EVENT_THROTTLED + 1
};

/* Stored in traces: append only. */
enum exit_how {
    EXIT_RETURN,
    EXIT_UNWIND, /* an exception, longjmp, thread or process exit, or exec */
    EXIT_CUT,    /* recording ended first */
};

/** Tracks from here up are coroutines, goroutines and other stacks that are not a thread's own. */
#define TRACK_FIRST_COROUTINE (UINT64_C(1) << 32)

/** What people see a coroutine's track as: a number from 1. */
static inline uint64_t track_coroutine(uint64_t track)
{
    return track - TRACK_FIRST_COROUTINE + 1;
}

/**
 * All that an event points to is borrowed for the length of the call that passes it.
 *
 * A track is one stack of calls: a thread's, named by its tid, or a coroutine's, whose calls can
 * enter on one thread and exit on another. An exit belongs to the newest open enter on its track
 * whose time is `ts - dur`. That is the top one, except after a switch of stacks that went unseen;
 * the calls above it then stay open.
 */
struct event {
    enum event_kind kind;
    enum exit_how how;
    int32_t pid, tid;
    uint64_t track;
    uint64_t ts;
    uint64_t dur;   /* exit, throttled */
    uint32_t depth; /* recorded calls open on the track below this one */
    const struct definition *definition;
    struct bytes values;        /* one for each field; none on an exit that is not a return */
    const struct frame *frames; /* a backtrace, the caller first */
    size_t frame_count;
    struct bytes text;
    uint64_t count;
};

/** The fields that an enter, inline or exit event has values for. */
static inline struct fields event_fields(const struct event *event)
{
    if (event->kind != EVENT_EXIT)
        return event->definition->entry;
    return event->how == EXIT_RETURN ? event->definition->exit : (struct fields){0};
}

/** Whether events of this kind have a definition. */
static inline bool event_names_function(enum event_kind kind)
{
    return kind <= EVENT_INLINE || kind == EVENT_THROTTLED;
}

/**
 * Calls of one function, one after another on one track, each of which returns with no event inside
 * it. The hottest functions come like this, and can be passed on without an event for each end.
 */
struct series {
    struct event model; /* what the events have in common */
    size_t count;
    const uint64_t *times;    /* the entry and the exit of each call */
    const uint8_t *values[2]; /* of all the enters, and of all the exits */
    size_t widths[2];         /* of the values of one */
};

/** The enter or the exit of the first call. */
static inline struct event series_event(const struct series *series, bool is_exit)
{
    struct event event = series->model;
    event.kind = is_exit ? EVENT_EXIT : EVENT_ENTER;
    event.ts = series->times[is_exit];
    event.dur = event.ts - series->times[0];
    event.values = bytes_of(series->values[is_exit], series->widths[is_exit]);
    return event;
}

/** Takes calls off the front. */
static inline void series_skip(struct series *series, size_t count)
{
    series->count -= count;
    series->times += 2 * count;
    series->values[0] += count * series->widths[0];
    series->values[1] += count * series->widths[1];
}

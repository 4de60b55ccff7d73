/*
 * One request to a tracer, from a command line, a client, the REPL, a trigger or libptracer-ctl.
 * Zeroed, it asks for nothing: what was not given leaves the tracer's setting, or the default.
 */
#pragma once

#include "model/spec.h"

#include <sys/types.h>

struct optional {
    bool given;
    uint64_t value;
};

static inline uint64_t optional_or(struct optional number, uint64_t otherwise)
{
    return number.given ? number.value : otherwise;
}

struct words {
    char **items;
    size_t len, cap;
};

/* In each of these, 0 means that the option was not given. */
enum session_verb {
    SESSION_START = 1,
    SESSION_STOP,
    SESSION_ROTATE
};
enum trace_verb {
    TRACE_ON = 1,
    TRACE_OFF
};
enum format_choice {
    CHOOSE_BINARY = 1,
    CHOOSE_JSON
};
enum engine_choice {
    CHOOSE_TRAP = 1,
    CHOOSE_JUMP
};
enum scheme_choice {
    CHOOSE_LOCKING = 1,
    CHOOSE_LOCKLESS
};
enum demangle_choice {
    CHOOSE_SIMPLE_NAMES = 1,
    CHOOSE_FULL_NAMES,
    CHOOSE_MANGLED_NAMES
};

struct signal_trigger {
    int number;
    unsigned actions; /* of ACTIONS_CONTROL; 0 is `clear` */
};

/** -L FILE[@hide]; location_matches in spec/pattern.h applies it. */
struct source_filter {
    char *file;
    bool hides;
};

/** Paths are absolute in a command that came from a client, and otherwise as typed. */
struct command {
    /* Whom to trace. */
    VEC(pid_t) pids;
    char *const *program; /* run: its arguments, borrowed from argv and ended by NULL */
    bool no_follow, children;

    /* What to record. */
    struct rules rules;
    bool auto_args, no_libcall, pending;
    struct optional depth;          /* -D; 0 lifts the limit */
    struct optional least_duration; /* -t */
    struct optional least_size;     /* -Z */
    VEC(struct source_filter) locations;
    enum demangle_choice demangle;
    struct optional string_size;
    struct words debug_dirs, type_files;

    /* Where, and for how long. For each number, 0 lifts the limit. */
    char *base;
    enum format_choice format;
    struct optional duration, count;
    struct optional rotate_size, rotate_time, keep;
    struct optional ring;
    VEC(struct signal_trigger) signals;

    /* How. */
    enum engine_choice engine;
    enum scheme_choice scheme;
    struct optional buffer_size;
    struct optional max_overhead; /* in parts per million; 0 lifts the limit */
    bool no_inject;

    /* What to do now. */
    enum session_verb session;
    enum trace_verb trace;
    bool start_paused; /* --no-trace-from-start: unlike --trace=off, it can attach */
    bool snapshot, detach;

    /* Questions, answered in the reply's `out`. */
    bool status, json;
    char *complete_function; /* the functions whose names start with this, one a line */
    char *complete_item; /* FUNCTION@PARTIAL: the whole items that PARTIAL can become, likewise */
    bool watch;          /* send this client the live view from now on: the server sees to it */

    /* For the process that reads the command line. */
    bool quiet, background, interactive, help, help_all, version;

    /** The options, each as --NAME or --NAME=VALUE, with files of options read and paths absolute.
     */
    struct words words;

    /** Those that change what is recorded, as a user types them, for a spec event; or NULL. */
    char *spec_text;
};

/** Whether it holds an option that never attaches by itself. */
static inline bool command_needs_tracer(const struct command *command)
{
    return command->status || command->detach || command->snapshot || command->trace ||
           command->session || command->watch || command->complete_function ||
           command->complete_item;
}

/** Whether it selects, filters or specifies anything. */
static inline bool command_has_specs(const struct command *command)
{
    return command->spec_text != NULL;
}

/** Zeroed is success with nothing to say. */
struct reply {
    int status;             /* the client's exit status */
    struct buffer out;      /* for its standard output */
    struct buffer messages; /* for its standard error: whole lines, as say() makes them */
};

static inline void reply_free(struct reply *reply)
{
    buffer_free(&reply->out);
    buffer_free(&reply->messages);
}

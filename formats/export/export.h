/* An export is one file of this folder, and one line of the table in export.c. */
#pragma once

#include "calltree/stacks.h"
#include "formats/output.h"
#include "formats/store/source.h"

/** It outlives the export. */
struct export_job {
    struct output *output; /* unused by an export that makes a directory */
    const char *directory;
    struct source *const *sources; /* the earliest first; there is at least one */
    size_t source_count;
};

/** What a sink must be given. */
enum sink_need {
    NEED_VALUES = 1 << 0,
    NEED_ENTRY_VALUES = 1 << 1, /* at the exit too, from the stack */
    NEED_TIME_ORDER = 1 << 2,   /* across threads; its stack and call are then NULL */
};

struct exporter {
    const char *name;
    unsigned needs;
    bool makes_directory;
    struct error *(*begin)(const struct export_job *job, void **state);
    call_sink *take;
    struct error *(*end)(void *state); /* frees the state */
};

extern const struct exporter json_exporter, chrome_exporter, ctf_exporter, folded_exporter,
    flamegraph_exporter, graphviz_exporter;

/** NULL if there is none. */
const struct exporter *exporter_named(const char *name);

/** The name that the latest of the sessions gives the thread, or NULL. */
const char *sources_thread_name(struct source *const *sources, size_t count, int32_t pid,
                                int32_t tid);

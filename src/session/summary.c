#include "session/summary.h"

#include "base/file.h"
#include "base/say.h"

#include <inttypes.h>

static void say_unresolved(const struct watch *watch)
{
    bool was_armed = watch->was_armed || (watch->probe && probe_was_armed(watch->probe));
    if (watch->pick.function->kind == FUNCTION_IFUNC && watch->pick.is_named && watch->probe &&
        !was_armed && !watch->missed)
        say("%s in %s was never armed: it is an IFUNC, and nothing chose its implementation",
            watch->definition.function, watch->definition.module);
}

void summary_say_if_nothing_is_traced(struct recording *recording)
{
    const struct spec_set *spec = &recording->spec;
    if (recording->emptiness_said || watch_list_selects(&recording->watches))
        return;
    vec_foreach(choice, &spec->choices)
        if (spec_set_is_pending(spec, *choice))
            return;
    recording->emptiness_said = true;
    if (spec->locations.len)
        say("-L leaves no function to trace; it needs debug information, and 'ptracer list' shows "
            "each function's source");
    else if (spec->scalars.least_size)
        say("-Z leaves no function to trace");
    else if (spec->scalars.has_default)
        say("no function was selected; 'ptracer list' shows what there is");
}

void summary_say_gaps(struct recording *recording)
{
    const struct spec_set *spec = &recording->spec;
    vec_foreach(choice, &spec->choices)
        if (spec_set_is_pending(spec, *choice))
            say_error(error_wrap(choice_explain(*choice, recording->targets),
                                 "-%c %s never matched", (*choice)->rule->kind,
                                 (*choice)->rule->text));
    if (!archive_totals(&recording->archive).events)
        summary_say_if_nothing_is_traced(recording);
    vec_foreach(watch, &recording->watches.current)
        say_unresolved(*watch);
    if (recording->watches.missed_count > WATCH_MISSES_SAID)
        say("%zu functions could not be traced; 'ptracer info' lists them",
            recording->watches.missed_count);
}

static const char *path_shown(const char *path, enum summary summary)
{
    return summary == SUMMARY_ABSOLUTE ? path : file_path_shorten(path);
}

void summary_say_written(struct recording *recording, enum summary summary)
{
    struct archive *archive = &recording->archive;
    struct archive_totals totals = archive_totals(archive);
    SCOPED(session_rows) struct session_rows last = {0};
    archive_list(archive, 1, &last);
    if (summary == SUMMARY_NONE && !totals.lost)
        return;
    if (!last.len) {
        say("no %s of %s was written", recording->ring_size ? "snapshot" : "session",
            path_shown(archive->base, summary));
        return;
    }
    SCOPED(buffer) struct buffer line = {0};
    buffer_printf(&line, "%" PRIu64 " event%s in ", totals.events, totals.events == 1 ? "" : "s");
    if (totals.sessions > 1)
        buffer_printf(&line, "%" PRIu64 " sessions, the last ", totals.sessions);
    buffer_add_text(&line, path_shown(last.items[0].path, summary));
    if (totals.kept < totals.sessions)
        buffer_printf(&line, "; --keep left %" PRIu64 " of them", totals.kept);
    if (totals.lost)
        buffer_printf(&line, "; %" PRIu64 " more were lost", totals.lost);
    if (recording->was_throttled)
        buffer_add_text(&line, "; probes were throttled, so calls are missing");
    say("%s", buffer_text(&line));
}

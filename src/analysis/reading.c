#include "analysis/reading.h"

#include "base/clock.h"
#include "base/say.h"
#include "formats/store/names.h"

#include <sys/stat.h>

static struct error *add_session(struct reading *reading, struct map *seen, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno("cannot open %s", path);
    uint64_t identity[] = {status.st_dev, status.st_ino};
    uint64_t key = map_hash(identity, sizeof identity);
    if (map_get(seen, key))
        return NULL;
    struct source *source = NULL;
    TRY(source_open(path, &reading->catalog, &source));
    if (reading->query->looks_up_names || reading->query->filters->rules.len)
        source_learn_definitions(source);
    map_put(seen, key, source);
    size_t at = reading->sources.len;
    while (at && reading->sources.items[at - 1]->summary.start_ts > source->summary.start_ts)
        at--;
    vec_insert(&reading->sources, at, source);
    return NULL;
}

static struct error *add_name(struct reading *reading, struct map *seen, const char *name)
{
    AUTO_FREE char *newest = NULL;
    TRY(session_find(name, &newest));
    bool is_base = !path_is_session(name);
    if (is_base && reading->query->follow && !reading->base)
        reading->base = xstrdup(name);
    if (!is_base || !reading->query->whole_series)
        return add_session(reading, seen, newest);
    SCOPED(session_numbers) struct session_numbers numbers = base_list(name);
    vec_foreach(number, &numbers) {
        AUTO_FREE char *path = base_session(name, *number);
        if (path_is_session(path))
            TRY(add_session(reading, seen, path));
    }
    return NULL;
}

static uint64_t resolve(const struct reading *reading, struct moment moment, uint64_t otherwise)
{
    uint64_t ts = moment.time;
    if (!moment.given)
        return otherwise;
    return !moment.is_absolute && __builtin_add_overflow(ts, reading->start_ts, &ts) ? UINT64_MAX
                                                                                     : ts;
}

struct error *reading_open(const struct query *query, char *const *names, size_t count,
                           struct reading **out)
{
    AUTO(reading) struct reading *reading = NEW(struct reading);
    SCOPED(map) struct map seen = {0};
    reading->query = query;
    for (size_t i = 0; i < count; i++)
        TRY(add_name(reading, &seen, names[i]));
    if (!reading->sources.len)
        return error_new("the sessions have gone");
    reading->start_ts = reading->sources.items[0]->summary.start_ts;
    reading->from = resolve(reading, query->from, 0);
    reading->to = resolve(reading, query->to, UINT64_MAX);
    if (reading->from > reading->to)
        return error_usage("the time range ends before it starts");
    TRY(selection_bind(
        &reading->selection, query->filters, reading->sources.items, reading->sources.len,
        query->is_lenient || (query->follow && vec_last(&reading->sources)->is_live)));
    *out = TAKE(reading);
    return NULL;
}

struct matcher reading_matcher(const struct reading *reading, const struct pattern *pattern)
{
    struct matcher matcher;
    error_free(matcher_bind(pattern, reading->sources.items, reading->sources.len, &matcher));
    return matcher;
}

struct source *reading_extend(struct reading *reading)
{
    const char *suffix = strrchr(vec_last(&reading->sources)->path, '.');
    if (!reading->base || !suffix)
        return NULL;
    uint64_t last = strtoull(suffix + 1, NULL, 10);
    SCOPED(session_numbers) struct session_numbers numbers = base_list(reading->base);
    vec_foreach(number, &numbers) {
        if (*number <= last)
            continue;
        if (*number > last + 1)
            say("what lay between %s.%lu and %s.%lu was deleted before it could be read",
                reading->base, last, reading->base, *number);
        last = *number;
        AUTO_FREE char *path = base_session(reading->base, *number);
        struct source *source = NULL;
        say_error(source_open(path, &reading->catalog, &source));
        if (source) {
            vec_push(&reading->sources, source);
            return source;
        }
    }
    return NULL;
}

static void warn_of_source(const struct reading *reading, const struct source *source)
{
    vec_foreach(problem, &source->problems)
        say("%s: %s", source->path, *problem);
    if (source->problem_count > source->problems.len)
        say("%s: %zu more places are damaged", source->path,
            source->problem_count - source->problems.len);
    vec_foreach(warning, &source->notes.of[NOTE_WARNING])
        say("%s: the tracer warned: %s", source->path, (*warning)->name);
    if (source->is_live && !reading->query->follow)
        say("%s is still being recorded; calls that are open show as cut", source->path);
    else if (!source->is_live && !source->summary.complete)
        say("%s is incomplete: it was never closed, and its last events may be missing",
            source->path);
    else if (reading->sources.len == 1 && source->summary.complete && !source->summary.events)
        say("%s holds no events; 'ptracer info' shows what was traced, and for how long",
            source->path);
}

/** CLOCK_MONOTONIC starts anew at each boot, which its distance from the wall clock gives away. */
static bool share_a_clock(const struct summary *one, const struct summary *other)
{
    uint64_t drift = (one->start_time - one->start_ts) - (other->start_time - other->start_ts);
    return !strcmp(one->host ?: "", other->host ?: "") && drift + 30 * SECOND < 60 * SECOND;
}

void reading_warn(const struct reading *reading)
{
    const struct source *first = reading->sources.items[0], *stranger = NULL;
    vec_foreach(source, &reading->sources) {
        warn_of_source(reading, *source);
        if (!stranger && !share_a_clock(&first->summary, &(*source)->summary))
            stranger = *source;
    }
    if (stranger)
        say("%s and %s come from different machines or boots, so their times do not line up",
            first->path, stranger->path);
    if (reading->is_beside_all)
        say("no call began in that time range, process or thread; 'ptracer info' shows the "
            "duration and the threads");
    if (reading->lost)
        say("%lu events were lost while recording, so counts are too low", reading->lost);
    if (reading->throttled)
        say("probes were throttled, so counts and totals are too low; any number of throttled "
            "calls is a guess, which can be wrong by orders of magnitude");
    if (reading->unjudged)
        say("%lu calls were kept without being judged by the filters: too much was waiting "
            "for their exits",
            reading->unjudged);
    if (reading->too_deep)
        say("%lu calls are left out: they are more than %d deep", reading->too_deep,
            MAX_OPEN_CALLS);
}

void reading_free(struct reading *reading)
{
    selection_free(&reading->selection);
    vec_foreach(source, &reading->sources)
        source_free(*source);
    vec_free(&reading->sources);
    catalog_free(&reading->catalog);
    free(reading->base);
    free(reading);
}

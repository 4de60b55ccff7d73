/* Whatever goes into a store comes out of a source, in either form. Runs in an empty directory. */
#include "base/clock.h"
#include "formats/json/event.h"
#include "formats/store/folder.h"
#include "formats/store/names.h"
#include "formats/store/source.h"
#include "formats/store/writer.h"
#include "stories.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

static const struct type word = {TYPE_SIGNED, .size = 8}, text = {.kind = TYPE_STRING};

static struct store *create(const char *base, enum store_form form)
{
    struct store *store = NULL;
    CHECK_OK(store_new(&(struct store_options){base, form, 1000, "prog -x"}, &store));
    CHECK_OK(store_place(store));
    return store;
}

struct opened {
    struct catalog catalog;
    struct source *source;
    bool in_stretch;
    struct event *events;
    size_t count;
};

static void open_newest(const char *base, struct opened *opened)
{
    AUTO_FREE char *path = NULL;
    CHECK_OK(session_find(base, &path));
    CHECK_OK(source_open(path, &opened->catalog, &opened->source));
}

static const struct event *next(struct opened *opened)
{
    for (struct stretch stretch; !opened->count;) {
        opened->count = opened->in_stretch ? source_events(opened->source, &opened->events) : 0;
        if (!opened->count && !(opened->in_stretch = source_advance(opened->source, &stretch)))
            return NULL;
    }
    opened->count--;
    return opened->events++;
}

static void opened_free(struct opened *opened)
{
    CHECK_OK(folder_delete(opened->source->path));
    source_free(opened->source);
    catalog_free(&opened->catalog);
}

static void check_same(const struct event *got, const struct event *wanted)
{
    CHECK(got);
    CHECK_EQ(got->track, wanted->track);
    CHECK(got->values.len == wanted->values.len && got->text.len == wanted->text.len);
    CHECK(!got->values.len || !memcmp(got->values.data, wanted->values.data, got->values.len));
    CHECK(!got->text.len || !memcmp(got->text.data, wanted->text.data, got->text.len));
    SCOPED(json_values) struct json_values values = {0};
    SCOPED(buffer) struct buffer one = {0};
    SCOPED(buffer) struct buffer other = {0};
    json_open_event(&values, &one, got);
    json_open_event(&values, &other, wanted);
    if (wanted->definition && !check_below(16)) {
        definition_put_json(&one, got->definition);
        definition_put_json(&other, wanted->definition);
    }
    CHECK_STR(buffer_text(&one), buffer_text(&other));
}

static void round_trip(enum store_form form, size_t functions, size_t count, uint64_t flush_odds)
{
    SCOPED(story) struct story story = {0};
    story_tell(&story, functions, count);
    struct store *store = create("trip", form);
    vec_foreach(event, &story.events) {
        store_write(store, event);
        if (!check_below(flush_odds))
            store_flush(store);
    }
    CHECK_OK(store_close(store, UINT64_MAX));

    SCOPED(opened) struct opened opened = {0};
    open_newest("trip", &opened);
    vec_foreach(event, &story.events)
        check_same(next(&opened), event);
    CHECK(!next(&opened) && source_is_complete(opened.source));
    CHECK_EQ(opened.source->summary.events, count);
}

TEST(random_events_come_back_bit_for_bit)
{
    for (int round = 0; round < 30; round++)
        round_trip(round % 2 ? STORE_JSON : STORE_BINARY, 1 + check_below(round % 3 ? 8 : 200), 600,
                   1 + check_below(1000));
}

TEST(a_chunk_can_have_many_definitions)
{
    round_trip(STORE_BINARY, 400, 20000, UINT64_MAX);
}

TEST(more_events_than_a_chunk_holds_come_back)
{
    round_trip(STORE_BINARY, 2, MAX_CHUNK_EVENTS + 100, UINT64_MAX);
}

TEST(a_series_reads_as_its_events_whatever_the_pauses)
{
    static const struct definition bare = {0, "work", "prog", .engine = "jump"};
    uint64_t times[2000], now = 1000;
    for (size_t i = 0; i < COUNT(times); i++)
        times[i] = now += (UINT64_C(1) << check_below(30)) - check_below(2);
    const struct series whole = {{.pid = 7, .tid = 7, .track = 7, .definition = &bare},
                                 COUNT(times) / 2,
                                 times,
                                 .values = {(uint8_t *)"", (uint8_t *)""}};
    struct store *store = create("series", STORE_BINARY);
    size_t together = 0;
    for (struct series series = whole; series.count;) {
        size_t count = store_write_series(store, &series);
        for (int end = 0; !count && end < 2; end++)
            store_write(store, (struct event[]){series_event(&series, end)});
        together += count;
        series_skip(&series, count ? count : 1);
    }
    CHECK_OK(store_close(store, UINT64_MAX));
    CHECK(together > whole.count * 3 / 4);

    SCOPED(opened) struct opened opened = {0};
    open_newest("series", &opened);
    for (struct series series = whole; series.count; series_skip(&series, 1))
        for (int end = 0; end < 2; end++)
            check_same(next(&opened), (struct event[]){series_event(&series, end)});
    CHECK(!next(&opened));
}

static void write_call(struct store *store, const struct definition *definition, uint64_t ts,
                       struct bytes entry, struct bytes exit)
{
    struct event event = {EVENT_ENTER,    .pid = 7, .tid = 7,
                          .track = 7,     .ts = ts, .definition = definition,
                          .values = entry};
    store_write(store, &event);
    event.kind = EVENT_EXIT;
    event.ts += event.dur = 10 + check_below(8);
    event.values = exit;
    store_write(store, &event);
}

static void write_busy_calls(struct store *store, uint64_t count)
{
    static const struct field entry[] = {{"arg1", &word, false}, {"arg2", &word, false}};
    static const struct field exit[] = {{"retval", &word, true}};
    static const struct definition work = {
        0, "work", "prog", "jump", .entry = {entry, 2}, .exit = {exit, 1}};
    SCOPED(buffer) struct buffer values = {0};
    for (uint64_t i = 0; i < count; i++) {
        uint64_t numbers[] = {i, check_below(256), check_below(1 << 24)};
        values.len = 0;
        for (size_t j = 0; j < COUNT(numbers); j++)
            value_put_number(&values, &numbers[j], 8);
        write_call(store, &work, 1000 + 40 * i, bytes_of(values.items, 18),
                   bytes_of(values.items + 18, 9));
    }
}

TEST(a_call_takes_little_more_than_its_information)
{
    struct store *store = create("small", STORE_BINARY);
    write_busy_calls(store, 100000); /* 35 random bits each */
    CHECK_OK(store_close(store, UINT64_MAX));
    SCOPED(opened) struct opened opened = {0};
    open_newest("small", &opened);
    CHECK(opened.source->size < 100000 * 6);
}

TEST(what_is_too_large_is_unavailable)
{
    static const struct field entry[] = {{"text", &text, false}};
    static const struct definition takes_text = {0, "f", "prog", "trap", .entry = {entry, 1}};
    AUTO_FREE char *huge = memset(xcalloc(MAX_EVENT_BYTES + 2, 1), 'x', MAX_EVENT_BYTES + 1);
    struct type vast = {TYPE_ENUM, .size = 8, .count = 1,
                        .enumerators = &(struct enumerator){.name = huge}};
    struct definition takes_vast = {1, "g", "prog", "trap",
                                    .entry = {&(struct field){"e", &vast, false}, 1}};
    SCOPED(buffer) struct buffer values = {0};
    value_put_string(&values, bytes_of_text(huge), false);

    for (enum store_form form = STORE_BINARY; form <= STORE_JSON; form++) {
        struct store *store = create("large", form);
        write_call(store, &takes_text, 1000, buffer_bytes(&values), (struct bytes){0});
        write_call(store, &takes_vast, 2000, bytes_of("\0abcdefgh", 9), (struct bytes){0});
        CHECK_OK(store_close(store, 3000));
        SCOPED(opened) struct opened opened = {0};
        open_newest("large", &opened);
        for (int call = 0; call < 2; call++) {
            const struct event *enter = next(&opened);
            CHECK(enter && enter->values.len == 1 && *enter->values.data == VALUE_TOO_LARGE);
            CHECK(next(&opened));
        }
    }
}

TEST(a_failed_write_is_told_once_and_leaves_the_rest_readable)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    for (enum store_form form = STORE_BINARY; form <= STORE_JSON; form++) {
        setrlimit(RLIMIT_FSIZE,
                  &(struct rlimit){form == STORE_JSON ? 3 << 20 : 200 << 10, before.rlim_max});
        struct store *store = create("full", form);
        write_busy_calls(store, 70000);
        struct error *err = store_tick(store, store_deadline(store));
        struct error *late = store_close(store, UINT64_MAX);
        setrlimit(RLIMIT_FSIZE, &before);
        CHECK(!err || !late);
        CHECK_ERROR(err ?: late, "full.1 ends early");

        SCOPED(opened) struct opened opened = {0};
        open_newest("full", &opened);
        size_t count = 0;
        while (next(&opened))
            count++;
        CHECK(count > 10000 && count < 140000);
        CHECK(!opened.source->summary.complete && !opened.source->is_damaged);
    }
}

TEST(a_live_session_grows_under_its_reader)
{
    for (enum store_form form = STORE_BINARY; form <= STORE_JSON; form++) {
        struct store *store = create("live", form);
        SCOPED(opened) struct opened opened = {0};
        open_newest("live", &opened);
        CHECK(opened.source->is_live && !next(&opened));
        write_busy_calls(store, 1);
        CHECK_OK(store_tick(store, store_deadline(store)));
        for (uint64_t end = clock_now() + 30 * SECOND; opened.source->events < 2; sched_yield()) {
            CHECK(clock_now() < end);
            source_refresh(opened.source);
        }
        CHECK(opened.source->is_live && next(&opened) && next(&opened) && !next(&opened));
        store_set_start(store, 500);
        CHECK_OK(store_close(store, 2000));
        source_refresh(opened.source);
        CHECK(!opened.source->is_live && !next(&opened) && source_is_complete(opened.source));
        CHECK_EQ(opened.source->summary.start_ts, 500);
    }
}

TEST(sessions_are_private_and_never_overwritten)
{
    CHECK(mkdir("own.9", 0700) == 0 && mkdir("own.010", 0700) == 0);
    struct store *first = create("own", STORE_BINARY), *second = create("own/", STORE_BINARY);
    CHECK_STR(store_path(first), "own.10");
    CHECK_STR(store_path(second), "own.11");
    static const char *const paths[] = {"own.10", "own.10/" BINARY_FILE, "own.10/" SUMMARY_FILE};
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct stat status;
        CHECK(stat(paths[i], &status) == 0);
        CHECK_EQ(status.st_mode & 0777, i ? 0600 : 0700);
    }
    store_discard(first);
    store_discard(second);
    CHECK(access("own.10", F_OK) != 0 && rmdir("own.9") == 0 && rmdir("own.010") == 0);
    CHECK_ERROR(folder_try("absent/t"), "absent/t.1");
    CHECK_OK(store_new(&(struct store_options){.base = "absent/t"}, &first));
    CHECK_ERROR(store_place(first), "absent/t.1");
    CHECK_OK(store_close(first, 0));
}

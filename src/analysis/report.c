#include "analysis/report.h"

#include "base/say.h"
#include "formats/text/number.h"
#include "formats/text/show.h"

enum {
    BAR_WIDTH = 40
};

struct error *report_parse_keys(const char *text, struct report_options *options)
{
    static const struct {
        const char *name;
        enum sort_key key;
    } names[] = {
        {"total", SORT_TOTAL}, {"self", SORT_SELF}, {"calls", SORT_CALLS}, {"call", SORT_CALLS},
        {"mean", SORT_MEAN},   {"avg", SORT_MEAN},  {"min", SORT_MIN},     {"max", SORT_MAX},
        {"p50", SORT_P50},     {"p90", SORT_P90},   {"p99", SORT_P99},     {"name", SORT_NAME},
        {"func", SORT_NAME},
    };
    AUTO_FREE char *copy = xstrdup(text);
    options->key_count = 0;
    for (char *rest = copy; rest && options->key_count < SORT_KEYS;) {
        const char *word = strsep(&rest, ",");
        size_t i = 0;
        while (i < COUNT(names) && strcmp(names[i].name, word) != 0)
            i++;
        if (i == COUNT(names))
            return error_usage("cannot sort by '%s'; choose from total, self, calls, mean, min, "
                               "max, p50, p90, p99 and name",
                               word);
        options->keys[options->key_count++] = names[i].key;
    }
    return NULL;
}

/** A row and its figures; in a diff, those of the same row before it too. */
struct line {
    struct row *row;
    struct cell now[SORT_NAME], before[SORT_NAME];
    const struct row *earlier, *later; /* either may be NULL in a diff */
};

struct lines {
    struct line *items;
    size_t len, cap;
};

/** The figures that describe single calls are empty unless some call returned. */
static void measure(struct row *row, struct cell figures[SORT_NAME])
{
    struct tally tally = row ? row->tally : (struct tally){0};
    figures[SORT_TOTAL] = cell_number(CELL_TIME, tally.total);
    figures[SORT_SELF] = cell_number(CELL_TIME, tally.self);
    figures[SORT_CALLS] = cell_number(CELL_COUNT, tally.calls);
    if (!row || !row->spread.count)
        return;
    struct spread *spread = &row->spread;
    figures[SORT_MEAN] = cell_number(CELL_TIME, spread->sum / spread->count);
    figures[SORT_MIN] = cell_number(CELL_TIME, spread->min);
    figures[SORT_MAX] = cell_number(CELL_TIME, spread->max);
    figures[SORT_P50] = cell_number(CELL_TIME, spread_percentile(spread, 500));
    figures[SORT_P90] = cell_number(CELL_TIME, spread_percentile(spread, 900));
    figures[SORT_P99] = cell_number(CELL_TIME, spread_percentile(spread, 990));
}

static void add_line(struct lines *lines, struct row *earlier, struct row *later)
{
    struct line line = {later ?: earlier, .earlier = earlier, .later = later};
    measure(earlier, line.before);
    measure(later, line.now);
    vec_push(lines, line);
}

static int compare_by(const struct line *one, const struct line *other, enum sort_key key)
{
    const struct row *a = one->row, *b = other->row;
    if (key == SORT_NAME)
        return strcmp(a->routine->name, b->routine->name)
                   ?: strcmp(a->routine->module, b->routine->module)
                   ?: strverscmp(a->value ?: "", b->value ?: "");
    uint64_t sizes[2];
    for (size_t i = 0; i < 2; i++) {
        uint64_t now = (i ? other : one)->now[key].number,
                 before = (i ? other : one)->before[key].number;
        sizes[i] = now > before ? now - before : before - now;
    }
    return vec_compare_u64(&sizes[1], &sizes[0]);
}

static int compare_lines(const void *one, const void *other, void *context)
{
    const struct report_options *options = context;
    const struct row *a = ((const struct line *)one)->row, *b = ((const struct line *)other)->row;
    int order = (a->pid > b->pid) - (a->pid < b->pid) ?: (a->tid > b->tid) - (a->tid < b->tid);
    for (size_t i = 0; !order && i < options->key_count; i++)
        order = compare_by(one, other, options->keys[i]);
    return order ?: compare_by(one, other, SORT_TOTAL) ?: compare_by(one, other, SORT_NAME);
}

/** The limit is for each thread. */
static void sort_lines(struct lines *lines, const struct report_options *options)
{
    if (lines->len)
        qsort_r(lines->items, lines->len, sizeof *lines->items, compare_lines, (void *)options);
    size_t kept = 0, run = 0;
    int32_t tid = 0;
    vec_foreach(line, lines) {
        run = line->row->tid == tid ? run + 1 : 1;
        tid = line->row->tid;
        if (!options->limit || run <= options->limit)
            lines->items[kept++] = *line;
    }
    lines->len = kept;
}

/* What a row is about comes first in data, and last in text, where names have no fixed width. */
enum {
    SUBJECT_DATA = 7,
    SUBJECT_TEXT = 4,
    MAX_COLUMNS = 40,
};

struct sheet {
    const struct reading *reading;
    struct table_column columns[MAX_COLUMNS];
    struct table table;
};

static void sheet_start(struct sheet *sheet, const struct reading *reading,
                        const struct grouping *grouping, const struct table_column *figures,
                        size_t count)
{
    unsigned threads = grouping->by_thread ? IN_ALL : 0, values = grouping->key ? IN_ALL : 0;
    const struct table_column data[SUBJECT_DATA] = {
        {NULL, "fn", IN_DATA},
        {NULL, "module", IN_DATA},
        {NULL, "pid", threads & IN_DATA},
        {NULL, "tid", threads & IN_DATA},
        {NULL, "thread", threads & IN_DATA},
        {NULL, "value", values & IN_CSV},
        {NULL, NULL, values & IN_JSON},
    };
    const struct table_column text[SUBJECT_TEXT] = {
        {"TID", NULL, threads & IN_TEXT},
        {"THREAD", NULL, threads & IN_TEXT},
        {"FUNCTION", NULL, IN_TEXT},
        {grouping->key, NULL, values & IN_TEXT},
    };
    sheet->reading = reading;
    memcpy(sheet->columns, data, sizeof data);
    memcpy(sheet->columns + SUBJECT_DATA, figures, count * sizeof *figures);
    memcpy(sheet->columns + SUBJECT_DATA + count, text, sizeof text);
    sheet->table =
        (struct table){sheet->columns, .column_count = SUBJECT_DATA + count + SUBJECT_TEXT};
}

static void sheet_add(struct sheet *sheet, const struct row *row, const struct cell *figures)
{
    SCOPED(buffer) struct buffer name = {0};
    routine_show(&name, row->routine);
    struct cell tid = cell_number(row->tid ? CELL_COUNT : CELL_EMPTY, (uint32_t)row->tid);
    struct cell thread =
        cell_text(CELL_TEXT, reading_thread_name(sheet->reading, row->pid, row->tid));
    struct cell value = cell_text(CELL_VALUE, row->value);
    struct cell cells[MAX_COLUMNS] = {
        cell_text(CELL_TEXT, row->routine->name),
        cell_text(CELL_TEXT, row->routine->module),
        cell_number(tid.kind, (uint32_t)row->pid),
        tid,
        thread,
        value,
        cell_text(CELL_MEMBERS, row->json),
    };
    const struct cell text[SUBJECT_TEXT] = {
        tid, thread, cell_text(CELL_TEXT, arena_strdup(&sheet->table.arena, buffer_text(&name))),
        value};
    size_t count = sheet->table.column_count - SUBJECT_DATA - SUBJECT_TEXT;
    memcpy(cells + SUBJECT_DATA, figures, count * sizeof *figures);
    memcpy(cells + SUBJECT_DATA + count, text, sizeof text);
    table_add(&sheet->table, cells);
}

static void sheet_finish(struct sheet *sheet, enum table_format format, struct output *output)
{
    table_write(&sheet->table, format, output);
    table_free(&sheet->table);
}

static struct cell count_cell(uint64_t count)
{
    return cell_number(CELL_COUNT, count);
}

static void write_totals(const struct reading *reading, const struct lines *lines,
                         const struct report_options *options, struct output *output)
{
    unsigned sorted[SORT_KEYS] = {0};
    for (size_t i = 0; i < options->key_count; i++)
        sorted[options->keys[i]] = IN_TEXT;
    const struct table_column columns[] = {
        {"CALLS", "calls", IN_ALL},
        {"TOTAL", "total_ns", IN_ALL},
        {"SELF", "self_ns", IN_ALL},
        {"MEAN", "mean_ns", IN_DATA | sorted[SORT_MEAN]},
        {"MIN", "min_ns", IN_ALL},
        {"P50", "p50_ns", IN_ALL},
        {"P90", "p90_ns", IN_DATA | sorted[SORT_P90]},
        {"P99", "p99_ns", IN_ALL},
        {"MAX", "max_ns", IN_ALL},
        {"UNWOUND", "unwound", IN_ALL | UNLESS_ZERO},
        {"CUT", "cut", IN_ALL | UNLESS_ZERO},
        {"INLINED", "inlined", IN_ALL | UNLESS_ZERO},
        {NULL, "throttled", IN_DATA},
        {"LOST", "lost", IN_ALL | UNLESS_ZERO},
        {"THROTTLED", "throttled_ns", IN_ALL | UNLESS_ZERO},
    };
    struct sheet sheet;
    sheet_start(&sheet, reading, &options->grouping, columns, COUNT(columns));
    vec_foreach(line, lines) {
        const struct row *row = line->row;
        const struct cell *now = line->now;
        sheet_add(&sheet, row,
                  (struct cell[COUNT(columns)]){
                      now[SORT_CALLS], now[SORT_TOTAL], now[SORT_SELF], now[SORT_MEAN],
                      now[SORT_MIN], now[SORT_P50], now[SORT_P90], now[SORT_P99], now[SORT_MAX],
                      count_cell(row->tally.unwound), count_cell(row->tally.cut),
                      count_cell(row->inlined), count_cell(row->throttled), count_cell(row->lost),
                      cell_number(CELL_TIME, row->throttled_ns)});
    }
    sheet_finish(&sheet, options->format, output);
}

static uint64_t bucket_start(unsigned bits)
{
    return bits > 64 ? UINT64_MAX : bits ? UINT64_C(1) << (bits - 1) : 0;
}

static void put_histogram(struct buffer *out, const struct row *row, const uint64_t counts[65])
{
    routine_show(out, row->routine);
    if (row->value)
        buffer_printf(out, " with %s", row->value);
    if (row->tid)
        buffer_printf(out, " in thread %d", row->tid);
    buffer_printf(out, ": %lu returned", row->spread.count);
    const uint64_t others[] = {row->tally.unwound, row->tally.cut};
    const char *const names[] = {"unwound", "cut"};
    for (size_t i = 0; i < COUNT(others); i++)
        if (others[i])
            buffer_printf(out, "; %lu %s, not shown", others[i], names[i]);
    if (row->throttled) {
        buffer_add_text(out, "; throttled for ");
        show_duration(out, row->throttled_ns, 0);
    }
    buffer_add_byte(out, '\n');

    uint64_t most = 0;
    for (unsigned bits = 0; bits <= 64; bits++)
        most = counts[bits] > most ? counts[bits] : most;
    for (unsigned bits = 0; most && bits <= 64 && bucket_start(bits) <= row->spread.max; bits++) {
        if (bucket_start(bits + 1) <= row->spread.min)
            continue;
        show_duration(out, bucket_start(bits), DURATION_WIDTH + 2);
        buffer_add_text(out, " to");
        show_duration(out, bucket_start(bits + 1), DURATION_WIDTH + 1);
        buffer_printf(out, " %*lu |", (int)number_width(most) + 1, counts[bits]);
        size_t bar = (size_t)(((unsigned __int128)counts[bits] * BAR_WIDTH + most - 1) / most);
        memset(buffer_extend(out, bar), '#', bar);
        buffer_add_byte(out, '\n');
    }
}

static void write_histograms(const struct reading *reading, const struct lines *lines,
                             const struct report_options *options, struct output *output)
{
    static const struct table_column columns[] = {
        {NULL, "from_ns", IN_DATA}, {NULL, "to_ns", IN_DATA}, {NULL, "calls", IN_DATA}};
    struct sheet sheet;
    sheet_start(&sheet, reading, &options->grouping, columns, COUNT(columns));
    vec_foreach(line, lines) {
        uint64_t counts[65];
        spread_by_bits(&line->row->spread, counts);
        if (options->format == TABLE_TEXT) {
            buffer_add_text(&output->text, line == lines->items ? "" : "\n");
            put_histogram(&output->text, line->row, counts);
            output_drain(output);
            continue;
        }
        for (unsigned bits = 0; bits <= 64; bits++)
            if (counts[bits])
                sheet_add(&sheet, line->row,
                          (struct cell[]){count_cell(bucket_start(bits)),
                                          count_cell(bucket_start(bits + 1)),
                                          count_cell(counts[bits])});
    }
    if (options->format != TABLE_TEXT)
        sheet_finish(&sheet, options->format, output);
}

static void warn_of_groups(const struct totals *totals, enum table_format format,
                           struct output *output)
{
    if (!totals->ungrouped)
        return;
    AUTO_FREE char *text = xasprintf("past %d rows, %lu calls share one row for each function; "
                                     "narrow the report with --function or a filter",
                                     MAX_GROUPS, totals->ungrouped);
    if (format == TABLE_TEXT)
        buffer_printf(&output->text, "Note: %s.\n", text);
    else
        say("%s", text);
}

void report_write(struct reading *reading, const struct report_options *options,
                  struct output *output)
{
    SCOPED(totals) struct totals totals = {0};
    totals_gather(&totals, reading, &options->grouping, output);
    struct lines lines = {0};
    vec_foreach(row, &totals.rows)
        add_line(&lines, NULL, *row);
    sort_lines(&lines, options);
    warn_of_groups(&totals, options->format, output);
    (options->histogram ? write_histograms : write_totals)(reading, &lines, options, output);
    vec_free(&lines);
}

static struct cell change_in(const struct line *line, enum sort_key key)
{
    if (line->now[key].kind == CELL_EMPTY || line->before[key].kind == CELL_EMPTY)
        return cell_number(CELL_EMPTY, 0);
    return cell_number(key == SORT_CALLS ? CELL_COUNT_CHANGE : CELL_TIME_CHANGE,
                       line->now[key].number - line->before[key].number);
}

static struct cell ratio_in(const struct line *line, enum sort_key key)
{
    double before = (double)line->before[key].number, now = (double)line->now[key].number;
    double thousandths = before ? (now - before) * 1000 / before : 0;
    if (!before || line->now[key].kind == CELL_EMPTY || thousandths > 1e18)
        return cell_number(CELL_EMPTY, 0);
    return cell_number(CELL_RATIO,
                       (uint64_t)(int64_t)(thousandths + (thousandths < 0 ? -0.5 : 0.5)));
}

static struct cell irregular_in(const struct row *row)
{
    return count_cell(row ? row->tally.unwound + row->tally.cut + row->throttled : 0);
}

static void write_changes(const struct reading *after, const struct lines *lines,
                          const struct report_options *options, struct output *output)
{
    static const struct table_column columns[] = {
        {NULL, "calls_before", IN_DATA},
        {"CALLS", "calls", IN_ALL},
        {"CHANGE", "calls_change", IN_ALL},
        {NULL, "total_ns_before", IN_DATA},
        {"TOTAL", "total_ns", IN_ALL},
        {"CHANGE", "total_ns_change", IN_ALL},
        {"%", "total_percent", IN_ALL},
        {NULL, "self_ns_before", IN_DATA},
        {"SELF", "self_ns", IN_ALL},
        {"CHANGE", "self_ns_change", IN_ALL},
        {NULL, "p50_ns_before", IN_DATA},
        {"P50", "p50_ns", IN_ALL},
        {"%", "p50_percent", IN_ALL},
        {NULL, "p99_ns_before", IN_DATA},
        {NULL, "p99_ns", IN_DATA},
        {"PARTIAL BEFORE", "partial_before", IN_ALL | UNLESS_ZERO},
        {"PARTIAL", "partial", IN_ALL | UNLESS_ZERO},
        {"ONLY", "only", IN_ALL | UNLESS_ZERO},
    };
    struct sheet sheet;
    sheet_start(&sheet, after, &options->grouping, columns, COUNT(columns));
    vec_foreach(line, lines) {
        const struct cell *before = line->before, *now = line->now;
        sheet_add(&sheet, line->row,
                  (struct cell[COUNT(columns)]){
                      before[SORT_CALLS], now[SORT_CALLS], change_in(line, SORT_CALLS),
                      before[SORT_TOTAL], now[SORT_TOTAL], change_in(line, SORT_TOTAL),
                      ratio_in(line, SORT_TOTAL), before[SORT_SELF], now[SORT_SELF],
                      change_in(line, SORT_SELF), before[SORT_P50], now[SORT_P50],
                      ratio_in(line, SORT_P50), before[SORT_P99], now[SORT_P99],
                      irregular_in(line->earlier), irregular_in(line->later),
                      cell_text(CELL_TEXT, !line->earlier ? "after"
                                           : !line->later ? "before"
                                                          : NULL)});
    }
    sheet_finish(&sheet, options->format, output);
}

static void put_sessions(struct buffer *out, const char *label, const struct reading *reading)
{
    buffer_add_text(out, label);
    vec_foreach(source, &reading->sources) {
        buffer_add_byte(out, ' ');
        show_name(out, (*source)->path);
    }
    buffer_add_byte(out, '\n');
}

void report_write_diff(struct reading *before, struct reading *after,
                       const struct report_options *options, struct output *output)
{
    SCOPED(totals) struct totals earlier = {0};
    SCOPED(totals) struct totals later = {0};
    totals_gather(&earlier, before, &options->grouping, output);
    totals_gather(&later, after, &options->grouping, output);
    struct lines lines = {0};
    vec_foreach(row, &later.rows)
        add_line(&lines, totals_find(&earlier, *row), *row);
    vec_foreach(row, &earlier.rows)
        if (!totals_find(&later, *row))
            add_line(&lines, *row, NULL);
    sort_lines(&lines, options);
    if (options->format == TABLE_TEXT) {
        put_sessions(&output->text, "before:", before);
        put_sessions(&output->text, "after: ", after);
    }
    warn_of_groups(earlier.ungrouped ? &earlier : &later, options->format, output);
    write_changes(after, &lines, options, output);
    vec_free(&lines);
}

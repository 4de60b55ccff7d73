#include "analysis/report.h"

#include "analysis/sheet.h"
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

void report_write(struct reading *reading, const struct report_options *options,
                  struct output *output)
{
    SCOPED(totals) struct totals totals = {0};
    totals_gather(&totals, reading, &options->grouping, output);
    struct lines lines = {0};
    vec_foreach(row, &totals.rows)
        lines_add(&lines, NULL, *row);
    lines_sort(&lines, options);
    sheet_warn_of_groups(&totals, options->format, output);
    (options->histogram ? write_histograms : write_totals)(reading, &lines, options, output);
    vec_free(&lines);
}

/* `ptracer report --diff`: what changed between two readings. */
#include "analysis/report.h"
#include "analysis/sheet.h"
#include "formats/text/show.h"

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
        lines_add(&lines, totals_find(&earlier, *row), *row);
    vec_foreach(row, &earlier.rows)
        if (!totals_find(&later, *row))
            lines_add(&lines, *row, NULL);
    lines_sort(&lines, options);
    if (options->format == TABLE_TEXT) {
        put_sessions(&output->text, "before:", before);
        put_sessions(&output->text, "after: ", after);
    }
    sheet_warn_of_groups(earlier.ungrouped ? &earlier : &later, options->format, output);
    write_changes(after, &lines, options, output);
    vec_free(&lines);
}

#include "analysis/sheet.h"

#include "base/say.h"

/* The figures that describe single calls are empty unless some call returned. */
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

void lines_add(struct lines *lines, struct row *earlier, struct row *later)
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

void lines_sort(struct lines *lines, const struct report_options *options)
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
};

void sheet_start(struct sheet *sheet, const struct reading *reading,
                 const struct grouping *grouping, const struct table_column *figures, size_t count)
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

void sheet_add(struct sheet *sheet, const struct row *row, const struct cell *figures)
{
    SCOPED(buffer) struct buffer name = {0};
    routine_show(&name, row->routine);
    struct cell tid = cell_number(row->tid ? CELL_COUNT : CELL_EMPTY, (uint32_t)row->tid);
    struct cell thread =
        cell_text(CELL_TEXT, reading_thread_name(sheet->reading, row->pid, row->tid));
    struct cell value = cell_text(CELL_VALUE, row->value);
    struct cell cells[SHEET_MAX_COLUMNS] = {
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

void sheet_finish(struct sheet *sheet, enum table_format format, struct output *output)
{
    table_write(&sheet->table, format, output);
    table_free(&sheet->table);
}

void sheet_warn_of_groups(const struct totals *totals, enum table_format format,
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

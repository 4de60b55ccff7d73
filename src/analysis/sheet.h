/* What the reports on totals share: rows with their figures, in order, and the table of them. */
#pragma once

#include "analysis/report.h"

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

/** Outside a diff, `earlier` is NULL. Both are borrowed. */
void lines_add(struct lines *lines, struct row *earlier, struct row *later);

/** Also applies the limit, which is for each thread. */
void lines_sort(struct lines *lines, const struct report_options *options);

enum {
    SHEET_MAX_COLUMNS = 40
};

/** A table of figures, with the columns that say what each row is about. It must not move. */
struct sheet {
    const struct reading *reading;
    struct table_column columns[SHEET_MAX_COLUMNS];
    struct table table;
};

void sheet_start(struct sheet *sheet, const struct reading *reading,
                 const struct grouping *grouping, const struct table_column *figures, size_t count);

/** `figures` has a cell for each column that sheet_start was given. */
void sheet_add(struct sheet *sheet, const struct row *row, const struct cell *figures);

/** Writes the table, and frees it. */
void sheet_finish(struct sheet *sheet, enum table_format format, struct output *output);

/** Says so if some calls found no row of their own. */
void sheet_warn_of_groups(const struct totals *totals, enum table_format format,
                          struct output *output);

static inline struct cell count_cell(uint64_t count)
{
    return cell_number(CELL_COUNT, count);
}

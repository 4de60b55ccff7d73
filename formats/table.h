/* Rows of typed cells, written as aligned text, CSV or a JSON array. */
#pragma once

#include "base/arena.h"
#include "formats/output.h"

enum table_format {
    TABLE_TEXT,
    TABLE_CSV,
    TABLE_JSON,
};

enum cell_kind {
    CELL_EMPTY,
    CELL_COUNT,
    CELL_TIME,
    CELL_COUNT_CHANGE, /* signed */
    CELL_TIME_CHANGE,  /* signed */
    CELL_RATIO,        /* signed, in thousandths */
    CELL_TEXT,
    CELL_VALUE,   /* text that is safe for a terminal, and that CSV takes out of its quotes */
    CELL_MEMBERS, /* of a JSON object, for a column that has no key */
};

struct cell {
    enum cell_kind kind;
    union {
        uint64_t number;
        const char *text; /* borrowed */
    };
};

enum column_use {
    IN_TEXT = 1 << TABLE_TEXT,
    IN_CSV = 1 << TABLE_CSV,
    IN_JSON = 1 << TABLE_JSON,
    IN_DATA = IN_CSV | IN_JSON,
    IN_ALL = IN_TEXT | IN_DATA,
    UNLESS_ZERO = 1 << 3, /* text leaves it out if no row has anything to say in it */
};

struct table_column {
    const char *title; /* for text */
    const char *key;   /* for CSV and JSON */
    unsigned use;
};

/** Set the columns, and zero the rest. */
struct table {
    const struct table_column *columns;
    size_t column_count;
    VEC(struct cell) cells; /* row by row */
    struct arena arena;     /* for texts that have no other owner */
};

static inline struct cell cell_number(enum cell_kind kind, uint64_t number)
{
    return (struct cell){kind, .number = number};
}

/** NULL gives an empty cell. */
static inline struct cell cell_text(enum cell_kind kind, const char *text)
{
    return (struct cell){text ? kind : CELL_EMPTY, .text = text};
}

/** Takes one cell for each column. */
void table_add(struct table *table, const struct cell *row);
void table_write(const struct table *table, enum table_format format, struct output *output);
void table_free(struct table *table);

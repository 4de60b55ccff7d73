#include "formats/table.h"

#include "formats/json/put.h"
#include "formats/text/show.h"

enum {
    MAX_PADDED_WIDTH = 48 /* a longer text pushes on the rest of its own row, and no other */
};

void table_add(struct table *table, const struct cell *row)
{
    for (size_t i = 0; i < table->column_count; i++)
        vec_push(&table->cells, row[i]);
}

void table_free(struct table *table)
{
    vec_free(&table->cells);
    arena_free(&table->arena);
}

static bool is_textual(struct cell cell)
{
    return cell.kind >= CELL_TEXT;
}

/** Appends any sign, and returns the magnitude. */
static uint64_t put_sign(struct buffer *out, struct cell cell, const char *plus)
{
    if (cell.kind < CELL_COUNT_CHANGE || !cell.number)
        return cell.number;
    bool is_negative = (int64_t)cell.number < 0;
    buffer_add_text(out, is_negative ? "-" : plus);
    return is_negative ? -cell.number : cell.number;
}

static void put_plain_number(struct buffer *out, struct cell cell)
{
    uint64_t magnitude = put_sign(out, cell, "");
    if (cell.kind == CELL_RATIO)
        number_put_fixed(out, magnitude, 1);
    else
        number_put(out, magnitude);
}

static void put_shown(struct buffer *out, struct cell cell)
{
    if (cell.kind == CELL_EMPTY) {
        buffer_add_byte(out, '-');
    } else if (is_textual(cell)) {
        show_name(out, cell.text);
    } else if (cell.kind == CELL_TIME || cell.kind == CELL_TIME_CHANGE) {
        show_duration(out, put_sign(out, cell, "+"), 1);
    } else if (cell.kind == CELL_RATIO) {
        number_put_fixed(out, put_sign(out, cell, "+"), 1);
        buffer_add_byte(out, '%');
    } else {
        number_put(out, put_sign(out, cell, "+"));
    }
}

static size_t characters_since(const struct buffer *out, size_t start)
{
    size_t count = 0;
    for (size_t at = start; at < out->len; at++)
        count += (out->items[at] & 0xc0) != 0x80;
    return count;
}

struct layout {
    size_t width; /* 0: it is left out */
    bool is_textual;
};

static struct layout measure(const struct table *table, size_t column)
{
    unsigned use = table->columns[column].use;
    if (!(use & IN_TEXT))
        return (struct layout){0};
    struct layout layout = {strlen(table->columns[column].title), false};
    bool says_something = !(use & UNLESS_ZERO);
    SCOPED(buffer) struct buffer text = {0};
    for (size_t at = column; at < table->cells.len; at += table->column_count) {
        struct cell cell = table->cells.items[at];
        text.len = 0;
        put_shown(&text, cell);
        size_t width = characters_since(&text, 0);
        if (width > layout.width && width <= MAX_PADDED_WIDTH)
            layout.width = width;
        layout.is_textual |= is_textual(cell);
        says_something |= cell.number != 0;
    }
    return says_something ? layout : (struct layout){0};
}

/** With no row, the titles. */
static void put_text_row(struct buffer *out, const struct table *table,
                         const struct layout *layouts, const struct cell *row)
{
    size_t owed = 0; /* spaces, which the end of a line does without */
    for (size_t i = 0; i < table->column_count; i++) {
        if (!layouts[i].width)
            continue;
        put_spaces(out, owed);
        size_t start = out->len;
        put_shown(out, row ? row[i] : cell_text(CELL_TEXT, table->columns[i].title));
        if (!layouts[i].is_textual)
            align_right(out, start, layouts[i].width);
        size_t width = characters_since(out, start);
        owed = 2 + (width < layouts[i].width ? layouts[i].width - width : 0);
    }
    buffer_add_byte(out, '\n');
}

static void put_csv_text(struct buffer *out, struct cell cell)
{
    SCOPED(buffer) struct buffer shown = {0};
    show_name(&shown, cell.text);
    buffer_text(&shown);
    char *text = (char *)shown.items;
    if (cell.kind == CELL_VALUE && shown.len >= 2 && *text == '"' && vec_last(&shown) == '"') {
        vec_last(&shown) = '\0';
        text++;
    }
    /* A spreadsheet would run a cell that starts like a formula. */
    char first = text[strspn(text, " ")];
    bool is_number = *text == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789.")];
    buffer_add_text(out, first && strchr("=+-@", first) && !is_number ? "\"'" : "\"");
    for (; *text; text++)
        buffer_add(out, (char[]){*text, *text}, *text == '"' ? 2 : 1);
    buffer_add_byte(out, '"');
}

/** With no row, the keys. */
static void put_csv_row(struct buffer *out, const struct table *table, const struct cell *row)
{
    const char *separator = "";
    for (size_t i = 0; i < table->column_count; i++) {
        if (!(table->columns[i].use & IN_CSV))
            continue;
        buffer_add_text(out, separator);
        separator = ",";
        if (!row)
            buffer_add_text(out, table->columns[i].key);
        else if (is_textual(row[i]))
            put_csv_text(out, row[i]);
        else if (row[i].kind != CELL_EMPTY)
            put_plain_number(out, row[i]);
    }
    buffer_add_byte(out, '\n');
}

static void put_json_row(struct buffer *out, const struct table *table, const struct cell *row)
{
    buffer_add_text(out, row == table->cells.items ? "\n{" : ",\n{");
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (!(column->use & IN_JSON))
            continue;
        if (!column->key) {
            if (row[i].kind == CELL_MEMBERS && *row[i].text) {
                json_put_separator(out);
                buffer_add_text(out, row[i].text);
            }
            continue;
        }
        json_put_key(out, column->key);
        if (row[i].kind == CELL_EMPTY || is_textual(row[i]))
            json_put_text(out, row[i].text);
        else
            put_plain_number(out, row[i]);
    }
    buffer_add_byte(out, '}');
}

void table_write(const struct table *table, enum table_format format, struct output *output)
{
    struct buffer *out = &output->text;
    AUTO_FREE struct layout *layouts = xcalloc(table->column_count, sizeof *layouts);
    if (format == TABLE_TEXT) {
        for (size_t i = 0; i < table->column_count; i++)
            layouts[i] = measure(table, i);
        put_text_row(out, table, layouts, NULL);
    } else if (format == TABLE_CSV) {
        put_csv_row(out, table, NULL);
    } else {
        buffer_add_byte(out, '[');
    }
    for (size_t at = 0; at < table->cells.len; at += table->column_count) {
        const struct cell *row = &table->cells.items[at];
        if (format == TABLE_TEXT)
            put_text_row(out, table, layouts, row);
        else
            (format == TABLE_CSV ? put_csv_row : put_json_row)(out, table, row);
        output_drain(output);
    }
    if (format == TABLE_JSON)
        buffer_add_text(out, table->cells.len ? "\n]\n" : "]\n");
}

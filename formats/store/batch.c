#include "formats/store/batch.h"

#include "formats/store/planes.h"

enum {
    LEAST_PLANE_RECORDS = 16
};

uint32_t batch_define(struct batch *batch, struct bytes json)
{
    buffer_add_varint(&batch->definitions, json.len);
    buffer_add(&batch->definitions, json.data, json.len);
    batch->bytes += json.len;
    vec_push(&batch->values, (struct value_column){0});
    vec_push(&batch->values, (struct value_column){0});
    return (uint32_t)(batch->values.len / 2 - 1);
}

static __attribute__((noinline)) void switch_lane(struct batch *batch, const struct event *event)
{
    struct buffer *details = &batch->columns[COLUMN_DETAILS];
    /* Lanes that share a key only take turns at being introduced anew. */
    uint64_t key = event->track ^ (uint64_t)event->tid << 40;
    size_t number = (uintptr_t)map_get(&batch->lane_numbers, key);
    bool is_new = !number || !lane_holds(&batch->lanes.items[number - 1], event);
    buffer_add_byte(&batch->columns[COLUMN_OPERATIONS], OP_LANE);
    buffer_add_varint(details, is_new ? 0 : number);
    if (is_new) {
        vec_push(&batch->lanes, (struct lane){event->pid, event->tid, event->track, 0, {0}});
        number = batch->lanes.len;
        map_put(&batch->lane_numbers, key, (void *)number);
        buffer_add_varint(details, (uint32_t)event->pid);
        buffer_add_varint(details, (uint32_t)event->tid);
        buffer_add_varint(details, event->track);
    }
    batch->lane = &batch->lanes.items[number - 1];
}

/** With its NUL, so that a reader can use it where it lies; NULL has the length 0. */
static void put_text(struct buffer *out, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;
    buffer_add_varint(out, size);
    buffer_add(out, text, size);
}

static __attribute__((noinline)) void add_general(struct batch *batch, const struct event *event,
                                                  uint32_t definition)
{
    struct buffer *record = &batch->scratch;
    size_t frame_count = event->frame_count;
    uint64_t numbers[] = {event->kind,    event->how,
                          event->depth,   event_names_function(event->kind) ? definition + 1 : 0,
                          event->dur,     event->count,
                          event->text.len};
    record->len = 0;
    for (size_t i = 0; i < COUNT(numbers); i++)
        buffer_add_varint(record, numbers[i]);
    buffer_add(record, event->text.data, event->text.len);
    buffer_add_varint(record, frame_count);
    for (const struct frame *frame = event->frames; frame_count--; frame++) {
        put_text(record, frame->function);
        put_text(record, frame->module);
        put_text(record, frame->file);
        buffer_add_varint(record, frame->line);
        buffer_add_varint(record, frame->inlined);
        buffer_add_varint(record, frame->address);
    }
    buffer_add_byte(&batch->columns[COLUMN_OPERATIONS], OP_GENERAL);
    buffer_add_varint(&batch->columns[COLUMN_DETAILS], record->len);
    buffer_add(&batch->columns[COLUMN_DETAILS], record->items, record->len);
    batch->bytes += record->len;
}

static __attribute__((noinline)) void add_length(struct value_column *column, size_t len)
{
    if (!column->count) {
        column->width = len;
        return;
    }
    for (size_t i = column->lengths.len ? column->count : 0; i < column->count; i++)
        buffer_add_varint(&column->lengths, column->width);
    buffer_add_varint(&column->lengths, len);
}

static inline void add_values(struct batch *batch, size_t index, struct bytes values)
{
    struct value_column *column = &batch->values.items[index];
    if (values.len != column->width || column->lengths.len)
        add_length(column, values.len);
    column->count++;
    buffer_add(&column->data, values.data, values.len);
    batch->bytes += values.len;
}

static inline void add_time(struct batch *batch, enum column column, uint64_t ts)
{
    struct chunk_header *header = &batch->header;
    if (!header->events++) {
        header->min_ts = header->max_ts = ts;
        header->in_order = true;
    } else if (ts >= header->max_ts) {
        header->max_ts = ts;
    } else {
        header->in_order = false;
        header->min_ts = ts < header->min_ts ? ts : header->min_ts;
    }
    /* A step back wraps round. That is rare, and a sign bit would cost every other event. */
    buffer_add_varint(&batch->columns[column], ts - batch->previous_ts);
    batch->previous_ts = ts;
}

void batch_add(struct batch *batch, const struct event *event, uint32_t definition)
{
    if (!lane_holds(batch->lane, event))
        switch_lane(batch, event);
    struct lane *lane = batch->lane;
    struct buffer *operations = &batch->columns[COLUMN_OPERATIONS];
    if (event->kind == EVENT_EXIT) {
        if (!event->frame_count && lane_expects(lane, event, definition))
            buffer_add_byte(operations, OP_RETURN);
        else
            add_general(batch, event, definition);
        lane_exit(lane, event->depth);
        add_time(batch, COLUMN_EXIT_TIMES, event->ts);
        if (event->how == EXIT_RETURN)
            add_values(batch, 2 * definition + 1, event->values);
        return;
    }
    if (event->kind == EVENT_ENTER && event->depth == lane->depth && !event->frame_count)
        buffer_add_varint(operations, OP_ENTER + definition);
    else
        add_general(batch, event, definition);
    if (event->kind == EVENT_ENTER)
        lane_enter(lane, event->ts, definition, event->depth);
    add_time(batch, COLUMN_OTHER_TIMES, event->ts);
    /* So that a reader of any time within the rest loads this chunk. */
    if (event->kind == EVENT_THROTTLED && event->ts - event->dur < batch->header.min_ts)
        batch->header.min_ts = event->ts - event->dur;
    if (event->kind <= EVENT_INLINE)
        add_values(batch, 2 * definition, event->values);
}

static void pack_values(struct part *out, const struct value_column *column)
{
    size_t count = column->data.len ? column->count : 0;
    buffer_add_varint(&out->bytes, count);
    if (!count)
        return;
    if (!column->lengths.len && column->width <= PLANES_MAX_WIDTH && count >= LEAST_PLANE_RECORDS) {
        buffer_add_varint(&out->bytes, column->width);
        planes_put(out, column->data.items, count, column->width);
        return;
    }
    buffer_add_varint(&out->bytes, 0);
    buffer_add(&out->bytes, column->lengths.items, column->lengths.len);
    for (size_t i = 0; !column->lengths.len && i < count; i++)
        buffer_add_varint(&out->bytes, column->width);
    part_seam(out);
    buffer_add(&out->bytes, column->data.items, column->data.len);
}

/* Returns the calls whose times it has put: a long pause ends them. */
static size_t put_series_times(struct batch *batch, const uint64_t *times, size_t most)
{
    vec_reserve(&batch->columns[COLUMN_OTHER_TIMES], USUAL_GAP_BYTES * most);
    vec_reserve(&batch->columns[COLUMN_EXIT_TIMES], USUAL_GAP_BYTES * most);
    struct buffer enters = batch->columns[COLUMN_OTHER_TIMES];
    struct buffer exits = batch->columns[COLUMN_EXIT_TIMES];
    uint64_t previous = batch->previous_ts;
    size_t count = 0;
    for (; count < most; count++, times += 2) {
        if (((times[0] - previous) | (times[1] - times[0])) >> USUAL_GAP_BITS)
            break;
        put_usual_gap(&enters, times[0] - previous);
        put_usual_gap(&exits, times[1] - times[0]);
        previous = times[1];
    }
    batch->columns[COLUMN_OTHER_TIMES].len = enters.len;
    batch->columns[COLUMN_EXIT_TIMES].len = exits.len;
    batch->previous_ts = previous;
    return count;
}

size_t batch_add_series(struct batch *batch, const struct series *series, uint32_t definition,
                        size_t most)
{
    struct value_column *columns = &batch->values.items[2 * (size_t)definition];
    if (!lane_holds(batch->lane, &series->model) || series->model.depth != batch->lane->depth ||
        (OP_ENTER + definition) >> 14)
        return 0;
    for (int end = 0; end < 2; end++)
        if (!columns[end].count || columns[end].lengths.len ||
            columns[end].width != series->widths[end])
            return 0;
    size_t count = put_series_times(batch, series->times, most);

    vec_reserve(&batch->columns[COLUMN_OPERATIONS], 4 * count);
    struct buffer operations = batch->columns[COLUMN_OPERATIONS];
    for (size_t i = 0; i < count; i++) {
        put_short_varint(&operations, OP_ENTER + definition);
        put_short_varint(&operations, OP_RETURN);
    }
    batch->columns[COLUMN_OPERATIONS].len = operations.len;
    for (int end = 0; end < 2; end++) {
        buffer_add(&columns[end].data, series->values[end], count * series->widths[end]);
        columns[end].count += count;
        batch->bytes += count * series->widths[end];
    }
    batch->header.events += 2 * count;
    if (batch->previous_ts > batch->header.max_ts)
        batch->header.max_ts = batch->previous_ts;
    return count;
}

void batch_pack(const struct batch *batch, struct part parts[PART_COUNT])
{
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i].bytes.len = parts[i].seams.len = 0;
    buffer_add(&parts[PART_DEFINITIONS].bytes, batch->definitions.items, batch->definitions.len);
    for (size_t i = 0; i < STRUCTURE_COLUMNS; i++) {
        struct part *part = &parts[PART_STRUCTURE];
        part_seam(part);
        buffer_add_varint(&part->bytes, batch->columns[i].len);
        buffer_add(&part->bytes, batch->columns[i].items, batch->columns[i].len);
    }
    vec_foreach(column, &batch->values)
        pack_values(&parts[PART_VALUES], column);
}

void batch_reset(struct batch *batch)
{
    batch->header = (struct chunk_header){0};
    batch->bytes = batch->previous_ts = batch->definitions.len = batch->notes.len = 0;
    for (size_t i = 0; i < STRUCTURE_COLUMNS; i++)
        batch->columns[i].len = 0;
    vec_foreach(column, &batch->values) {
        buffer_free(&column->data);
        buffer_free(&column->lengths);
    }
    batch->values.len = 0;
    lanes_clear(&batch->lanes);
    batch->lane = NULL;
    map_free(&batch->lane_numbers);
}

void batch_free(struct batch *batch)
{
    batch_reset(batch);
    for (size_t i = 0; i < STRUCTURE_COLUMNS; i++)
        buffer_free(&batch->columns[i]);
    buffer_free(&batch->definitions);
    buffer_free(&batch->scratch);
    buffer_free(&batch->notes);
    vec_free(&batch->values);
    vec_free(&batch->lanes);
    free(batch);
}

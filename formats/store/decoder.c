#include "formats/store/decoder.h"

#include "formats/store/layout.h"
#include "formats/store/planes.h"

enum {
    BLOCK_EVENTS = 64
};

/* Most numbers here take one byte. */
static inline uint64_t take_number(struct cursor *cursor)
{
    if (__builtin_expect(!cursor->rest.len || *cursor->rest.data >= 0x80, 0))
        return cursor_varint(cursor);
    cursor->rest.len--;
    return *cursor->rest.data++;
}

static struct bytes take_run(struct cursor *cursor)
{
    return cursor_bytes(cursor, take_number(cursor));
}

static bool start_definitions(struct decoder *decoder, struct catalog *catalog, struct bytes part,
                              uint32_t events)
{
    decoder->definitions.len = 0;
    for (struct cursor cursor = cursor_over(part); cursor.rest.len;) {
        const struct definition *definition = catalog_intern(catalog, take_run(&cursor));
        if (!definition || decoder->definitions.len == events)
            return false;
        vec_push(&decoder->definitions, definition);
    }
    return true;
}

static struct value_reader start_column(struct decoder *decoder, struct cursor *part, size_t count)
{
    struct value_reader reader = {.width = take_number(part)};
    if (reader.width > PLANES_MAX_WIDTH) {
        part->failed = true;
    } else if (reader.width) {
        uint8_t *records = buffer_extend(&decoder->records, count * reader.width);
        planes_take(part, records, count, reader.width);
        reader.data = cursor_over(bytes_of(records, count * reader.width));
    } else {
        size_t total = 0;
        reader.lengths = *part;
        for (size_t i = 0; i < count; i++)
            part->failed |= __builtin_add_overflow(total, take_number(part), &total);
        reader.data = cursor_over(cursor_bytes(part, total));
    }
    return reader;
}

static bool start_values(struct decoder *decoder, struct bytes bytes, size_t events)
{
    struct cursor part = cursor_over(bytes);
    decoder->values.len = decoder->records.len = 0;
    /* Readers point into the records, which therefore must not move. */
    vec_reserve(&decoder->records, events * PLANES_MAX_WIDTH + 1);
    for (size_t i = 0; i < 2 * decoder->definitions.len && !part.failed; i++) {
        size_t count = take_number(&part);
        if (count > events)
            return false;
        events -= count;
        vec_push(&decoder->values,
                 count ? start_column(decoder, &part, count) : (struct value_reader){0});
    }
    return !part.failed;
}

bool decoder_start(struct decoder *decoder, struct catalog *catalog,
                   const struct bytes parts[PART_COUNT], uint32_t events, bool with_values)
{
    struct cursor structure = cursor_over(parts[PART_STRUCTURE]);
    for (size_t i = 0; i < STRUCTURE_COLUMNS; i++)
        decoder->columns[i] = cursor_over(take_run(&structure));
    lanes_clear(&decoder->lanes);
    decoder->lane = NULL;
    decoder->is_usual = false;
    decoder->event = (struct event){0};
    decoder->has_values = with_values;
    decoder->failed = structure.failed ||
                      !start_definitions(decoder, catalog, parts[PART_DEFINITIONS], events) ||
                      (with_values && !start_values(decoder, parts[PART_VALUES], events));
    decoder->left = decoder->failed ? 0 : events;
    return !decoder->failed;
}

static bool switch_lane(struct decoder *decoder)
{
    struct cursor *details = &decoder->columns[COLUMN_DETAILS];
    size_t number = take_number(details);
    if (!number && decoder->lanes.len < MAX_CHUNK_EVENTS) {
        struct lane lane = {0};
        lane.pid = (int32_t)take_number(details);
        lane.tid = (int32_t)take_number(details);
        lane.track = take_number(details) ?: (uint32_t)lane.tid;
        vec_push(&decoder->lanes, lane);
        number = decoder->lanes.len;
    }
    if (!number || number > decoder->lanes.len || details->failed)
        return false;
    decoder->lane = &decoder->lanes.items[number - 1];
    return true;
}

static inline bool take_time(struct decoder *decoder, enum column column)
{
    decoder->event.ts += take_number(&decoder->columns[column]);
    return !decoder->columns[column].failed;
}

static inline void take_values(struct decoder *decoder, size_t column, struct event *event)
{
    if (!decoder->has_values)
        return;
    struct value_reader *reader = &decoder->values.items[column];
    size_t len = reader->width ?: reader->data.rest.len ? take_number(&reader->lengths) : 0;
    event->values = cursor_bytes(&reader->data, len);
}

static const char *take_text(struct cursor *record)
{
    struct bytes text = take_run(record);
    if (text.len && text.data[text.len - 1] != '\0')
        record->failed = true;
    return text.len && !record->failed ? (const char *)text.data : NULL;
}

static void take_frames(struct decoder *decoder, struct cursor *record)
{
    size_t count = take_number(record);
    record->failed |= count > MAX_FRAMES;
    for (decoder->frames.len = 0; decoder->frames.len < count && !record->failed;) {
        struct frame frame;
        frame.function = take_text(record);
        frame.module = take_text(record);
        frame.file = take_text(record);
        frame.line = (uint32_t)take_number(record);
        frame.inlined = take_number(record) & 1;
        frame.address = take_number(record);
        vec_push(&decoder->frames, frame);
    }
    decoder->event.frames = decoder->frames.items;
    decoder->event.frame_count = decoder->frames.len;
}

/** Leaves `*known` false for an event that only a newer reader understands. */
static bool take_general(struct decoder *decoder, bool *known)
{
    struct event *event = &decoder->event;
    struct cursor record = cursor_over(take_run(&decoder->columns[COLUMN_DETAILS]));
    uint64_t kind = take_number(&record);
    if (record.failed ||
        !take_time(decoder, kind == EVENT_EXIT ? COLUMN_EXIT_TIMES : COLUMN_OTHER_TIMES))
        return false;
    *known = kind < EVENT_KINDS;
    if (!*known)
        return true;
    uint64_t how = take_number(&record);
    event->kind = kind;
    event->how = how <= EXIT_CUT ? how : EXIT_UNWIND;
    event->depth = (uint32_t)take_number(&record);
    uint64_t index = take_number(&record) - 1;
    event->dur = take_number(&record);
    event->count = take_number(&record);
    event->text = take_run(&record);
    take_frames(decoder, &record);
    bool is_named = event_names_function(kind);
    if (record.failed || (is_named && index >= decoder->definitions.len))
        return false;
    event->definition = is_named ? decoder->definitions.items[index] : NULL;
    if (kind == EVENT_ENTER)
        lane_enter(decoder->lane, event->ts, (uint32_t)index, event->depth);
    if (kind == EVENT_EXIT)
        lane_exit(decoder->lane, event->depth);
    if (kind <= EVENT_INLINE && (kind != EVENT_EXIT || how == EXIT_RETURN))
        take_values(decoder, 2 * index + (kind == EVENT_EXIT), event);
    return true;
}

static inline bool take_enter(struct decoder *decoder, uint64_t index)
{
    struct event *event = &decoder->event;
    if (index >= decoder->definitions.len || !take_time(decoder, COLUMN_OTHER_TIMES))
        return false;
    event->kind = EVENT_ENTER;
    event->dur = 0;
    event->depth = decoder->lane->depth;
    event->definition = decoder->definitions.items[index];
    lane_enter(decoder->lane, event->ts, (uint32_t)index, event->depth);
    take_values(decoder, 2 * index, event);
    return true;
}

static inline bool take_return(struct decoder *decoder)
{
    struct event *event = &decoder->event;
    if (!decoder->lane->calls.len || !take_time(decoder, COLUMN_EXIT_TIMES))
        return false;
    struct lane_call call = vec_last(&decoder->lane->calls);
    event->kind = EVENT_EXIT;
    event->dur = event->ts - call.ts;
    event->depth = call.depth;
    event->definition = decoder->definitions.items[call.definition];
    lane_exit(decoder->lane, call.depth);
    take_values(decoder, 2 * (size_t)call.definition + 1, event);
    return true;
}

static struct event *next_of_any(struct decoder *decoder)
{
    struct event *event = &decoder->event;
    struct cursor *operations = &decoder->columns[COLUMN_OPERATIONS];
    decoder->is_usual = false;
    while (decoder->left && !decoder->failed) {
        uint64_t operation = take_number(operations);
        if (operation == OP_LANE || !decoder->lane || operations->failed) {
            decoder->failed = operation != OP_LANE || !switch_lane(decoder);
            continue;
        }
        event->pid = decoder->lane->pid;
        event->tid = decoder->lane->tid;
        event->track = decoder->lane->track;
        event->how = EXIT_RETURN;
        event->values.len = event->text.len = event->frame_count = event->count = 0;
        bool known = true;
        bool sound = operation == OP_RETURN    ? take_return(decoder)
                     : operation == OP_GENERAL ? take_general(decoder, &known)
                                               : take_enter(decoder, operation - OP_ENTER);
        decoder->failed = !sound;
        decoder->left -= sound;
        decoder->is_usual = sound && operation != OP_GENERAL;
        if (sound && known)
            return event;
    }
    return NULL;
}

/** Fails unless the number at `*at` takes one or two bytes. Two must be there. */
static inline bool take_short(const uint8_t **at, uint64_t *number)
{
    const uint8_t *bytes = *at;
    if (bytes[0] < 0x80) {
        *number = *(*at)++;
        return true;
    }
    *number = (bytes[0] & 0x7fU) | bytes[1] << 7;
    *at += 2;
    return bytes[1] < 0x80;
}

/*
 * Goes on from a plain enter or return, for as long as more of them follow with short numbers. All
 * readers spend their time here, so the state is in locals, and bounds are checked once.
 */
static size_t take_usual(struct decoder *decoder, struct event *events, size_t most)
{
    struct cursor *columns = decoder->columns;
    struct lane *lane = decoder->lane;
    most = decoder->left < most ? decoder->left : most;
    for (size_t i = 0; i <= COLUMN_OTHER_TIMES; i++)
        most = columns[i].rest.len / 2 < most ? columns[i].rest.len / 2 : most;
    vec_reserve(&lane->calls, most + 1);

    const uint8_t *operations = columns[COLUMN_OPERATIONS].rest.data;
    const uint8_t *exit_times = columns[COLUMN_EXIT_TIMES].rest.data;
    const uint8_t *other_times = columns[COLUMN_OTHER_TIMES].rest.data;
    struct lane_call *top = lane->calls.items + lane->calls.len;
    uint64_t ts = decoder->event.ts;
    uint32_t depth = lane->depth;
    struct event *event = events;
    for (; event < events + most; event++) {
        const uint8_t *next = operations, *time = *next == OP_RETURN ? exit_times : other_times;
        uint64_t operation, gap, index;
        if (!take_short(&next, &operation) || !take_short(&time, &gap))
            break;
        if (*operations == OP_RETURN && top > lane->calls.items) {
            exit_times = time;
            ts += gap;
            index = (--top)->definition;
            event->kind = EVENT_EXIT;
            event->dur = ts - top->ts;
            event->depth = depth = top->depth;
        } else if ((index = operation - OP_ENTER) < decoder->definitions.len) {
            other_times = time;
            ts += gap;
            *top++ = (struct lane_call){ts, (uint32_t)index, depth};
            event->kind = EVENT_ENTER;
            event->dur = 0;
            event->depth = depth++;
        } else {
            break;
        }
        operations = next;
        event->ts = ts;
        event->pid = lane->pid;
        event->tid = lane->tid;
        event->track = lane->track;
        event->definition = decoder->definitions.items[index];
        if (decoder->has_values)
            take_values(decoder, 2 * index + (event->kind == EVENT_EXIT), event);
    }
    const uint8_t *ends[] = {operations, exit_times, other_times};
    for (size_t i = 0; i < COUNT(ends); i++)
        cursor_bytes(&columns[i], ends[i] - columns[i].rest.data);
    lane->calls.len = top - lane->calls.items;
    lane->depth = depth;
    decoder->event.ts = ts;
    decoder->left -= event - events;
    return event - events;
}

size_t decoder_next(struct decoder *decoder, struct event **events)
{
    if (decoder->is_usual && !decoder->block)
        decoder->block = xcalloc(BLOCK_EVENTS, sizeof *decoder->block);
    size_t count = decoder->is_usual ? take_usual(decoder, decoder->block, BLOCK_EVENTS) : 0;
    *events = count ? decoder->block : next_of_any(decoder);
    return count ?: *events != NULL;
}

void decoder_free(struct decoder *decoder)
{
    lanes_clear(&decoder->lanes);
    vec_free(&decoder->lanes);
    vec_free(&decoder->definitions);
    vec_free(&decoder->values);
    vec_free(&decoder->frames);
    buffer_free(&decoder->records);
    free(TAKE(decoder->block));
    decoder->is_usual = false;
}

/* The JSON form. A quick pass takes the notes and definitions, and a second parses the events. */
#include "formats/json/get.h"
#include "formats/store/form.h"
#include "formats/store/lines.h"

#include <ctype.h>

enum {
    READ_BYTES = 256 << 10,
    STRETCH_EVENTS = 4096,
};

struct line_reader {
    struct buffer text;
    size_t at;       /* in `text` */
    uint64_t offset; /* in the stream, of that place */
    uint64_t number; /* of the line given last */
};

struct json {
    struct line_reader ahead, lines;
    uint64_t events; /* that the survey has counted */
    unsigned left;   /* in this stretch */
    struct line_parser parser;
    struct json_object *object; /* that the current event borrows from */
};

/** Of a line past the limit it gives only the end, which then fails to parse. */
static bool next_line(struct source *source, struct line_reader *reader, uint64_t limit,
                      struct bytes *out)
{
    for (size_t searched = 0;;) {
        struct buffer *text = &reader->text;
        vec_reserve(text, 1);
        const uint8_t *start = text->items + reader->at;
        size_t len = text->len - reader->at;
        const uint8_t *end = memchr(start + searched, '\n', len - searched);
        bool is_last = reader->offset + len >= limit;
        if (end || (is_last && len && !source->is_live)) {
            *out = bytes_of(start, end ? (size_t)(end + 1 - start) : len);
            reader->at += out->len;
            reader->offset += out->len;
            reader->number++;
            return true;
        }
        if (is_last)
            return false;
        if (len > MAX_LINE_BYTES) {
            reader->offset += len - 1;
            text->items[reader->at] = '?';
            len = 1;
        }
        memmove(text->items, start, len);
        searched = text->len = len;
        reader->at = 0;
        uint64_t unread = limit - reader->offset - len;
        source_read(source, reader->offset + len, unread < READ_BYTES ? unread : READ_BYTES, text);
        if (text->len == len) { /* the file has shrunk, or cannot be read */
            *reader = (struct line_reader){{text->items, 0, text->cap}, 0, limit, reader->number};
            return false;
        }
    }
}

static bool is_blank(struct bytes line)
{
    size_t at = bytes_start_with(line, bytes_of_text("\xef\xbb\xbf")) ? 3 : 0;
    while (at < line.len && isspace(line.data[at]))
        at++;
    return at == line.len;
}

static uint64_t survey(struct source *source)
{
    struct json *json = source->state;
    for (struct bytes line; source->summary.version <= FORMAT_VERSION &&
                            next_line(source, &json->ahead, source->size, &line);) {
        if (bytes_start_with(line, bytes_of_text("{\"ev\":\"enter\"")) ||
            bytes_start_with(line, bytes_of_text("{\"ev\":\"exit\""))) {
            json->events++;
            continue;
        }
        AUTO(json_object) struct json_object *object = json_parse_object(line);
        if (json_get(object, "ts", json_type_int))
            json->events++;
        else if (line_parse(&json->parser, source->catalog, object) == LINE_OTHER)
            source_take_note(source, object);
    }
    return json->events;
}

static bool advance(struct source *source, struct stretch *out)
{
    struct json *json = source->state;
    json->left = STRETCH_EVENTS;
    source->done = json->lines.offset;
    *out = (struct stretch){0};
    return json->lines.offset < json->ahead.offset;
}

static size_t next_events(struct source *source, struct event **events)
{
    struct json *json = source->state;
    struct bytes line;
    while (json->left && next_line(source, &json->lines, json->ahead.offset, &line)) {
        json->left--;
        if (is_blank(line))
            continue;
        json_object_put(json->object);
        json->object = json_parse_object(line);
        enum line_kind kind = line_parse(&json->parser, source->catalog, json->object);
        if (kind == LINE_MALFORMED)
            source_damage(source, bytes_start_with(line, bytes_of_text("{\"ev\":\"e")),
                          "line %lu of %s cannot be read", json->lines.number, JSON_FILE);
        if (kind != LINE_EVENT)
            continue;
        if (json->parser.event.ts > source->latest_ts)
            source->latest_ts = json->parser.event.ts;
        *events = &json->parser.event;
        return 1;
    }
    /* If the file has shrunk under us, there is no more to come. */
    if (json->left)
        json->lines.offset = json->ahead.offset;
    return 0;
}

/* Lines say nothing of those after them. */
static uint64_t horizon(const struct source *source)
{
    const struct json *json = source->state;
    return json->lines.offset < json->ahead.offset ? source->summary.start_ts : UINT64_MAX;
}

static void rest(struct source *source)
{
    struct json *json = source->state;
    json_object_put(TAKE(json->object));
    buffer_free(&json->ahead.text);
    buffer_free(&json->lines.text);
    json->ahead.at = json->lines.at = 0;
}

static void release(struct source *source)
{
    struct json *json = source->state;
    line_parser_free(&json->parser);
}

const struct source_form json_form = {
    JSON_FILE, sizeof(struct json), survey, NULL, advance, next_events, horizon, rest, release,
};

#include "formats/text/view.h"

#include "base/text.h"
#include "formats/text/number.h"
#include "formats/text/show.h"

enum {
    TIME_WIDTH = 18,
    ID_WIDTH = 7,
    MODULE_WIDTH = 16,
    MAX_INDENT = 64, /* deeper calls show their depth as a number, or output would be quadratic */
};

enum colour {
    PLAIN,
    FAINT,
    NAME,
    RESULT,
    SLOW,
    VERY_SLOW,
    NOTICE,
};

struct view {
    struct view_options options;
    uint64_t previous_ts;

    /* The enter that is held back. Its pointers are stale: all that they led to is in the texts. */
    bool holding;
    struct event held;
    struct buffer held_module, held_call, held_source;
};

struct view *view_new(const struct view_options *options)
{
    struct view *view = NEW(struct view);
    view->options = *options;
    return view;
}

void view_free(struct view *view)
{
    buffer_free(&view->held_module);
    buffer_free(&view->held_call);
    buffer_free(&view->held_source);
    free(view);
}

bool view_wants_colour(int fd)
{
    const char *no_colour = getenv("NO_COLOR");
    return isatty(fd) && !(no_colour && *no_colour) && !text_terminal_is_dumb();
}

static inline const char *code_of(const struct view *view, enum colour colour)
{
    static const char *const codes[] = {
        [PLAIN] = "\033[0m", [FAINT] = "\033[2m",      [NAME] = "\033[1m",    [RESULT] = "\033[36m",
        [SLOW] = "\033[33m", [VERY_SLOW] = "\033[31m", [NOTICE] = "\033[35m",
    };
    return view->options.colour ? codes[colour] : "";
}

static inline void paint(const struct view *view, struct buffer *out, enum colour colour)
{
    if (view->options.colour)
        buffer_add_text(out, code_of(view, colour));
}

void view_heading(const struct view *view, struct buffer *out)
{
    static const struct {
        const char *title;
        int width;
    } headings[] = {
        {"TIME", TIME_WIDTH},         {"ELAPSED", DURATION_WIDTH}, {"DELTA", DURATION_WIDTH},
        {"DURATION", DURATION_WIDTH}, {"PID", ID_WIDTH},           {"TID", ID_WIDTH},
        {"MODULE", MODULE_WIDTH},
    };
    paint(view, out, FAINT);
    for (size_t i = 0; i < COUNT(headings); i++)
        if (view->options.columns & 1U << i)
            buffer_printf(out, "%*s ", headings[i].width, headings[i].title);
    buffer_add_text(out, view->options.columns ? "| FUNCTION" : "FUNCTION");
    paint(view, out, PLAIN);
    buffer_add_byte(out, '\n');
}

static void put_time_since(struct buffer *out, uint64_t ts, uint64_t since)
{
    show_duration(out, ts > since ? ts - since : 0, DURATION_WIDTH);
    buffer_add_byte(out, ' ');
}

/** Blank for an event of no thread's, such as a change of spec. */
static void put_id(struct buffer *out, uint32_t id)
{
    unsigned width = id ? number_width(id) : 0;
    put_spaces(out, width < ID_WIDTH ? ID_WIDTH - width : 0);
    if (id)
        number_put(out, id);
    buffer_add_byte(out, ' ');
}

static void put_duration(const struct view *view, struct buffer *out, const struct event *exit)
{
    if (!exit) {
        put_spaces(out, DURATION_WIDTH + 1);
        return;
    }
    bool is_slow = exit->dur >= 1000000;
    if (is_slow)
        paint(view, out, exit->dur >= 1000000000 ? VERY_SLOW : SLOW);
    show_duration(out, exit->dur, DURATION_WIDTH);
    if (is_slow)
        paint(view, out, PLAIN);
    buffer_add_byte(out, ' ');
}

/** The columns and the indent. `exit` is given if the line ends a call. */
static void start_line(struct view *view, struct buffer *out, const struct event *event,
                       const struct event *exit)
{
    unsigned columns = view->options.columns;
    if (columns & COLUMN_TIME) {
        size_t start = out->len;
        number_put_fixed(out, event->ts, 9);
        align_right(out, start, TIME_WIDTH);
        buffer_add_byte(out, ' ');
    }
    if (columns & COLUMN_ELAPSED)
        put_time_since(out, event->ts, view->options.start_ts);
    if (columns & COLUMN_DELTA)
        put_time_since(out, event->ts, view->previous_ts ?: event->ts);
    view->previous_ts = event->ts;
    if (columns & COLUMN_DURATION)
        put_duration(view, out, exit);
    paint(view, out, FAINT);
    if (columns & COLUMN_PID)
        put_id(out, event->pid);
    if (columns & COLUMN_TID)
        put_id(out, event->tid);
    if (columns & COLUMN_MODULE) {
        size_t start = out->len;
        buffer_add(out, view->held_module.items, view->held_module.len);
        align_right(out, start, MODULE_WIDTH);
        buffer_add_byte(out, ' ');
    }
    if (columns)
        buffer_add_text(out, "| ");
    if (event->track >= TRACK_FIRST_COROUTINE)
        buffer_printf(out, "[co %lu] ", track_coroutine(event->track));
    put_spaces(out, 2 * (size_t)(event->depth < MAX_INDENT ? event->depth : MAX_INDENT));
    if (event->depth > MAX_INDENT)
        buffer_printf(out, "[%u] ", event->depth);
    paint(view, out, PLAIN);
}

static void start_comment(const struct view *view, struct buffer *out, enum colour colour)
{
    paint(view, out, colour);
    buffer_add_text(out, "/* ");
}

static void end_comment(const struct view *view, struct buffer *out)
{
    buffer_add_text(out, " */");
    paint(view, out, PLAIN);
}

static void put_remark(const struct view *view, struct buffer *out, enum colour colour,
                       const char *text)
{
    buffer_add_byte(out, ' ');
    start_comment(view, out, colour);
    show_name(out, text);
    end_comment(view, out);
}

/** What follows the call's name or its closing brace. */
static void put_outcome(const struct view *view, struct buffer *out, const struct event *exit)
{
    if (!view->options.no_values && exit->values.len)
        show_outcome(out, exit, code_of(view, RESULT), code_of(view, PLAIN));
}

static void end_call_line(const struct view *view, struct buffer *out, const struct event *exit)
{
    if (exit->how != EXIT_RETURN)
        put_remark(view, out, NOTICE, exit->how == EXIT_UNWIND ? "unwound" : "cut");
    buffer_add_byte(out, '\n');
}

static void put_held(struct view *view, struct buffer *out, const struct event *exit)
{
    view->holding = false;
    start_line(view, out, &view->held, exit);
    buffer_add(out, view->held_call.items, view->held_call.len);
    if (exit)
        put_outcome(view, out, exit);
    if (exit || view->held.kind == EVENT_INLINE)
        buffer_add_byte(out, ';');
    else
        buffer_add_text(out, " {");
    buffer_add(out, view->held_source.items, view->held_source.len);
    if (view->held.kind == EVENT_INLINE)
        put_remark(view, out, FAINT, "inlined");
    if (exit)
        end_call_line(view, out, exit);
    else
        buffer_add_byte(out, '\n');
}

void view_flush(struct view *view, struct buffer *out)
{
    if (view->holding)
        put_held(view, out, NULL);
}

static void take_module(struct view *view, const struct event *event)
{
    view->held_module.len = 0;
    if (view->options.columns & COLUMN_MODULE && event->definition)
        show_name(&view->held_module, event->definition->module);
}

static void hold(struct view *view, const struct event *event)
{
    const struct definition *definition = event->definition;
    struct buffer *call = &view->held_call;
    view->holding = true;
    view->held = *event;
    call->len = view->held_source.len = 0;
    paint(view, call, NAME);
    show_name(call, definition->function);
    paint(view, call, PLAIN);
    buffer_add_byte(call, '(');
    if (!view->options.no_values)
        show_arguments(call, event);
    buffer_add_byte(call, ')');
    if (view->options.source_positions && definition->file) {
        AUTO_FREE char *position = xasprintf("%s:%u", definition->file, definition->line);
        put_remark(view, &view->held_source, FAINT, position);
    }
}

static void put_backtrace(struct view *view, struct buffer *out, const struct event *event)
{
    struct event below = *event;
    below.depth++;
    for (size_t i = 0; i < event->frame_count; i++) {
        start_line(view, out, &below, NULL);
        start_comment(view, out, FAINT);
        buffer_add_text(out, "from ");
        show_frame(out, &event->frames[i]);
        end_comment(view, out);
        buffer_add_byte(out, '\n');
    }
}

static void put_exit(struct view *view, struct buffer *out, const struct event *exit)
{
    start_line(view, out, exit, exit);
    buffer_add_byte(out, '}');
    put_outcome(view, out, exit);
    put_remark(view, out, FAINT, exit->definition->function);
    end_call_line(view, out, exit);
}

static void put_notice(struct view *view, struct buffer *out, const struct event *event)
{
    start_line(view, out, event, NULL);
    start_comment(view, out, NOTICE);
    show_notice(out, event);
    end_comment(view, out);
    buffer_add_byte(out, '\n');
}

void view_add(struct view *view, const struct event *event, struct buffer *out)
{
    const struct event *held = &view->held;
    if (view->holding && event->kind == EVENT_EXIT && event->track == held->track &&
        event->tid == held->tid && event->depth == held->depth &&
        event->ts - event->dur == held->ts) {
        put_held(view, out, event);
        return;
    }
    view_flush(view, out);
    take_module(view, event);
    if (event->kind == EVENT_EXIT) {
        put_exit(view, out, event);
    } else if (event->kind != EVENT_ENTER && event->kind != EVENT_INLINE) {
        put_notice(view, out, event);
    } else {
        hold(view, event);
        if (event->kind == EVENT_INLINE || event->frame_count) {
            view_flush(view, out);
            put_backtrace(view, out, event);
        }
    }
}

#include "formats/json/event.h"

#include "formats/json/put.h"

const char *const json_event_kinds[] = {"enter", "exit", "inline",   "mark",
                                        "lost",  "spec", "throttled"};
const char *const json_exit_hows[] = {"return", "unwind", "cut"};

static void put_backtrace(struct buffer *out, const struct event *event)
{
    json_member_open(out, "backtrace", '[');
    for (size_t i = 0; i < event->frame_count; i++) {
        const struct frame *frame = &event->frames[i];
        json_element_open(out);
        json_member_text(out, "fn", frame->function);
        json_member_text(out, "module", frame->module);
        json_member_text(out, "file", frame->file);
        if (frame->line)
            json_member_number(out, "line", frame->line);
        else
            json_member_text(out, "line", NULL);
        if (frame->inlined)
            json_member_bool(out, "inlined", true);
        buffer_printf(out, ",\"address\":\"0x%lx\"}", frame->address);
    }
    buffer_add_byte(out, ']');
}

bool json_open_event(struct json_values *values, struct buffer *out, const struct event *event)
{
    bool is_call = event->kind <= EVENT_INLINE;
    bool is_exact = true;
    buffer_add_byte(out, '{');
    json_member_text(out, "ev", json_event_kinds[event->kind]);
    json_member_number(out, "ts", event->ts);
    json_member_number(out, "pid", (uint32_t)event->pid);
    json_member_number(out, "tid", (uint32_t)event->tid);
    if (event->track >= TRACK_FIRST_COROUTINE)
        json_member_number(out, "track", event->track);
    if (is_call)
        json_member_number(out, "depth", event->depth);
    if (event_names_function(event->kind)) {
        json_member_text(out, "fn", event->definition->function);
        json_member_text(out, "module", event->definition->module);
    }
    if (event->kind == EVENT_EXIT || event->kind == EVENT_THROTTLED)
        json_member_number(out, "dur", event->dur);
    if (event->kind == EVENT_EXIT)
        json_member_text(out, "how", json_exit_hows[event->how]);
    if (event->kind == EVENT_LOST || event->kind == EVENT_THROTTLED)
        json_member_number(out, "count", event->count);
    if (event->kind == EVENT_MARK || event->kind == EVENT_SPEC) {
        json_put_key(out, "text");
        is_exact = json_put_bytes(out, event->text);
    }
    if (is_call) {
        json_put_fields(values, out, event, "args", "");
        is_exact = !values->has_remarks && !values->lost_bits;
        values->lost_bits = false;
        json_put_remarks(values, out, "");
    }
    if (event->frame_count)
        put_backtrace(out, event);
    return is_exact;
}

/*
 * The Trace Event format, for Chromium's performance panel and other viewers.
 *
 * A call is one "X" event. Chromium pairs "B" and "E" on one stack for all threads, which loses
 * slices, and shows no "args" of an "E". An X is whole only at the exit, so the text waits in a
 * bounded window to stay in time order; a call that outlasts the window is written when it ends.
 * An instant is an "I": every viewer takes that, and Chromium no "i".
 */
#include "formats/export/export.h"
#include "formats/json/event.h"
#include "formats/json/put.h"
#include "formats/text/show.h"

#include <math.h>
#include <stdio.h>

enum {
    WINDOW_BYTES = 256 << 10,
    LANE_DEPTH = 500,         /* Perfetto drops slices deeper than 512 */
    FIRST_MADE_TID = 5000000, /* above any of the kernel's */
};

/* A call's data is the number of its slot, counted from here, or says that its slice has ended. */
enum {
    SLICE_ENDED = 1,
    FIRST_SLOT,
};

/** Where a slice began. */
struct origin {
    struct lane *lane;
    double time;
};

/** One event in the window. Its head is in `heads`; a call that has ended has a tail too. */
struct slot {
    size_t head_end, tail_start, tail_end;
    bool is_open;
    struct origin origin;
};

/** The head of a call that has outlasted the window. */
struct straggler {
    struct origin origin;
    size_t len;
    uint8_t head[];
};

/** A row of the viewer. */
struct lane {
    uint64_t track;
    int32_t pid;
    uint32_t level;
    size_t len;
    char text[48]; /* its pid and tid, and the key of the time */
    double edge;   /* the latest start or end, as a viewer works it out */
};

struct opening {
    struct buffer text; /* up to the category */
    const char *prefix; /* for the keys of its arguments */
};

struct chrome {
    const struct export_job *job;
    uint64_t start_ts;
    struct json_values values;
    struct buffer heads, tails, scratch;
    VEC(struct slot) slots;
    uintptr_t first_slot;
    struct map stragglers;        /* by the number of their slot */
    VEC(struct opening) openings; /* by definition */
    struct map lanes, processes;
    struct lane *lane;
    uint32_t made_tids;
};

static void end_slot(struct chrome *chrome, bool is_open)
{
    vec_push(
        &chrome->slots,
        (struct slot){
            chrome->heads.len, 0, 0, is_open, {chrome->lane, is_open ? chrome->lane->edge : 0}});
}

static void flush_window(struct chrome *chrome)
{
    struct buffer *out = &chrome->job->output->text;
    size_t at = 0;
    vec_foreach(slot, &chrome->slots) {
        struct bytes head = bytes_of(chrome->heads.items + at, slot->head_end - at);
        at = slot->head_end;
        if (slot->is_open) {
            struct straggler *straggler = xmalloc(sizeof *straggler + head.len);
            *straggler = (struct straggler){slot->origin, head.len};
            memcpy(straggler->head, head.data, head.len);
            map_put(&chrome->stragglers, chrome->first_slot + (slot - chrome->slots.items),
                    straggler);
            continue;
        }
        buffer_add(out, head.data, head.len);
        if (slot->tail_end)
            buffer_add(out, chrome->tails.items + slot->tail_start,
                       slot->tail_end - slot->tail_start);
    }
    chrome->first_slot += chrome->slots.len;
    chrome->slots.len = chrome->heads.len = chrome->tails.len = 0;
    output_drain(chrome->job->output);
}

static void put_name(struct chrome *chrome, const char *what, uint32_t pid, uint32_t tid,
                     const char *name)
{
    struct buffer *out = &chrome->heads;
    buffer_printf(out,
                  ",\n{\"name\":\"%s_name\",\"cat\":\"__metadata\",\"ph\":\"M\",\"pid\":%u,"
                  "\"tid\":%u,\"ts\":0,\"args\":{",
                  what, pid, tid);
    json_member_text(out, "name", name);
    buffer_add_text(out, "}}");
    end_slot(chrome, false);
}

static void name_lane(struct chrome *chrome, const struct lane *lane, uint32_t tid)
{
    const struct export_job *job = chrome->job;
    if (!map_get(&chrome->processes, (uint32_t)lane->pid)) {
        map_put(&chrome->processes, (uint32_t)lane->pid, chrome);
        const char *name =
            sources_thread_name(job->sources, job->source_count, lane->pid, lane->pid);
        put_name(chrome, "process", lane->pid, lane->pid, name ?: "process");
    }
    SCOPED(buffer) struct buffer name = {0};
    if (lane->track >= TRACK_FIRST_COROUTINE)
        buffer_printf(&name, "coroutine %lu", track_coroutine(lane->track));
    else
        buffer_add_text(&name, sources_thread_name(job->sources, job->source_count, lane->pid,
                                                   (int32_t)lane->track)
                                   ?: "thread");
    if (lane->level)
        buffer_printf(&name, " (from depth %u)", lane->level * LANE_DEPTH);
    put_name(chrome, "thread", lane->pid, tid, buffer_text(&name));
}

static __attribute__((noinline)) struct lane *find_lane(struct chrome *chrome, struct lane wanted)
{
    uint64_t key = map_hash(&wanted, offsetof(struct lane, len));
    struct lane *lane = map_get(&chrome->lanes, key);
    if (lane)
        return lane;
    lane = xmemdup(&wanted, sizeof wanted);
    map_put(&chrome->lanes, key, lane);
    bool is_thread = lane->track < TRACK_FIRST_COROUTINE && !lane->level;
    uint32_t tid = is_thread ? (uint32_t)lane->track : FIRST_MADE_TID + chrome->made_tids++;
    lane->len = snprintf(lane->text, sizeof lane->text,
                         ",\"pid\":%u,\"tid\":%u,\"ts\":", (uint32_t)lane->pid, tid);
    if (lane->track)
        name_lane(chrome, lane, tid);
    return lane;
}

/** Call it before starting an event, since a new lane has events of its own. */
static inline void choose_lane(struct chrome *chrome, const struct event *event)
{
    const struct lane *lane = chrome->lane;
    uint32_t level = event->depth / LANE_DEPTH;
    if (!lane || lane->track != event->track || lane->pid != event->pid || lane->level != level)
        chrome->lane = find_lane(chrome, (struct lane){event->track, event->pid, level, .len = 0});
}

static bool takes_a_reserved_key(struct fields fields)
{
    static const char *const reserved[] = {"ret",       "how",     "backtrace", "unavailable",
                                           "truncated", "symbols", "bytes"};
    for (size_t i = 0; i < fields.len; i++)
        for (size_t j = 0; j < COUNT(reserved); j++)
            if (!strcmp(fields.items[i].key, reserved[j]))
                return true;
    return false;
}

static const struct opening *opening_of(struct chrome *chrome, const struct definition *definition)
{
    while (chrome->openings.len <= definition->id)
        vec_push(&chrome->openings, (struct opening){0});
    struct opening *opening = &chrome->openings.items[definition->id];
    if (!opening->prefix) {
        opening->prefix = takes_a_reserved_key(definition->entry) ? "entry " : "";
        buffer_add_text(&opening->text, ",\n{");
        json_member_text(&opening->text, "name", definition->function);
        json_member_text(&opening->text, "cat", definition->module);
    }
    return opening;
}

/*
 * Chromium adds times up as doubles, and drops a slice that rounding pushes out of its caller or
 * into its neighbour. Edges do coincide (a tail call, an exception, a cut), so one that would round
 * to before the lane's last is written a hair later. The edge is `time` after `start`.
 */
static inline void put_edge(struct buffer *out, struct lane *lane, uint64_t time, double start)
{
    const double hair = 0.0004;
    double number = (double)time / 1000, edge = start + number;
    if (edge >= lane->edge || edge < lane->edge - hair) {
        number_put_fixed(out, time, 3);
    } else {
        number = lane->edge - start;
        while ((edge = start + number) < lane->edge)
            number += nextafter(lane->edge, INFINITY) - lane->edge;
        buffer_printf(out, "%.17g", number);
    }
    lane->edge = edge;
}

/** The lane and the time, and the start of "args". */
static inline void put_place(struct chrome *chrome, uint64_t ts)
{
    struct buffer *out = &chrome->heads;
    buffer_add(out, chrome->lane->text, chrome->lane->len);
    put_edge(out, chrome->lane, ts > chrome->start_ts ? ts - chrome->start_ts : 0, 0);
    buffer_add_text(out, ",\"args\":{");
}

static void put_backtrace(struct chrome *chrome, const struct event *event)
{
    json_member_open(&chrome->heads, "backtrace", '[');
    for (size_t i = 0; i < event->frame_count; i++) {
        chrome->scratch.len = 0;
        show_frame(&chrome->scratch, &event->frames[i]);
        json_put_separator(&chrome->heads);
        json_put_bytes(&chrome->heads, buffer_bytes(&chrome->scratch));
    }
    buffer_add_byte(&chrome->heads, ']');
}

/** Leaves "args" open. */
static void put_entry(struct chrome *chrome, const struct event *event)
{
    struct buffer *out = &chrome->heads;
    const struct opening *opening = opening_of(chrome, event->definition);
    choose_lane(chrome, event);
    buffer_add(out, opening->text.items, opening->text.len);
    put_place(chrome, event->ts);
    json_put_fields(&chrome->values, out, event, NULL, opening->prefix);
    json_put_remarks(&chrome->values, out, "");
    if (event->frame_count)
        put_backtrace(chrome, event);
}

/** Adds to an open "args". `how` is NULL for a plain return. */
static void put_outcome(struct chrome *chrome, struct buffer *out, const struct event *exit,
                        const char *how)
{
    json_put_fields(&chrome->values, out, exit, NULL, "exit ");
    json_put_remarks(&chrome->values, out, "exit ");
    if (how)
        json_member_text(out, "how", how);
}

static inline void put_tail(struct chrome *chrome, struct buffer *out, const struct origin *origin,
                            const struct event *exit, const char *how)
{
    put_outcome(chrome, out, exit, how);
    buffer_add_text(out, "},\"ph\":\"X\",\"dur\":");
    put_edge(out, origin->lane, exit->dur, origin->time);
    buffer_add_byte(out, '}');
}

static void end_slice(struct chrome *chrome, struct open_call *call, const struct event *exit,
                      const char *how)
{
    uintptr_t number = (uintptr_t)call->data;
    call->data = (void *)SLICE_ENDED;
    if (number >= chrome->first_slot) {
        struct slot *slot = &chrome->slots.items[number - chrome->first_slot];
        /* The tail goes on from the head, so it starts as if after the head's last character. */
        buffer_add_byte(&chrome->tails, chrome->heads.items[slot->head_end - 1]);
        slot->tail_start = chrome->tails.len;
        put_tail(chrome, &chrome->tails, &slot->origin, exit, how);
        slot->tail_end = chrome->tails.len;
        slot->is_open = false;
        return;
    }
    struct buffer *out = &chrome->heads;
    AUTO_FREE struct straggler *straggler = map_remove(&chrome->stragglers, number);
    if (straggler) {
        buffer_add(out, straggler->head, straggler->len);
        put_tail(chrome, out, &straggler->origin, exit, how);
    } else {
        const struct opening *opening = opening_of(chrome, exit->definition);
        choose_lane(chrome, exit);
        buffer_add(out, opening->text.items, opening->text.len);
        put_place(chrome, exit->ts);
        put_outcome(chrome, out, exit, how ?: "return");
        buffer_add_text(out, "},\"ph\":\"I\",\"s\":\"t\"}");
    }
    end_slot(chrome, false);
}

/* Slices must nest, so those that outlast their caller end with it, and their exits are instants.
 */
static void suspend_callees(struct chrome *chrome, const struct stack *stack,
                            const struct open_call *call, const struct event *exit)
{
    for (struct open_call *above = stack_top(stack); above > call; above--) {
        struct event end = {EVENT_EXIT,           EXIT_CUT,     above->pid,
                            above->tid,           exit->track,  exit->ts,
                            exit->ts - above->ts, above->depth, .definition = above->definition};
        if (above->data != (void *)SLICE_ENDED)
            end_slice(chrome, above, &end, "suspended");
    }
}

static void put_notice(struct chrome *chrome, const struct event *event)
{
    struct buffer *out = &chrome->heads;
    choose_lane(chrome, event);
    chrome->scratch.len = 0;
    if (event->kind != EVENT_MARK)
        show_notice(&chrome->scratch, event);
    buffer_add_text(out, ",\n{\"name\":");
    json_put_bytes(out, event->kind == EVENT_MARK ? event->text : buffer_bytes(&chrome->scratch));
    json_member_text(out, "cat", json_event_kinds[event->kind]);
    put_place(chrome, event->ts);
    if (event->count)
        json_member_number(out, "count", event->count);
}

static void take(void *state, const struct event *event, struct stack *stack,
                 struct open_call *call)
{
    struct chrome *chrome = state;
    if (event->kind == EVENT_EXIT) {
        suspend_callees(chrome, stack, call, event);
        end_slice(chrome, call, event, event->how ? json_exit_hows[event->how] : NULL);
        if (chrome->heads.len + chrome->tails.len >= WINDOW_BYTES)
            flush_window(chrome);
        return;
    }
    if (chrome->heads.len >= WINDOW_BYTES)
        flush_window(chrome);
    if (event->kind <= EVENT_INLINE)
        put_entry(chrome, event);
    else
        put_notice(chrome, event);
    if (call)
        call->data = (void *)(chrome->first_slot + chrome->slots.len);
    else
        buffer_printf(&chrome->heads, "},\"ph\":\"I\",\"s\":\"%c\"}", event->track ? 't' : 'g');
    end_slot(chrome, call != NULL);
}

static struct error *begin(const struct export_job *job, void **state)
{
    struct chrome *chrome = *state = NEW(struct chrome);
    const struct summary *summary = &job->sources[0]->summary;
    *chrome = (struct chrome){job, summary->start_ts, .values.for_doubles = true,
                              .first_slot = FIRST_SLOT};
    buffer_add_text(&job->output->text,
                    "{\"traceEvents\":[\n{\"name\":\"ptracer\",\"cat\":\"__metadata\","
                    "\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"args\":{");
    json_member_text(&job->output->text, "command", summary->command);
    json_member_text(&job->output->text, "host", summary->host);
    buffer_printf(&job->output->text, ",\"start_ts\":\"%lu\"}}", summary->start_ts);
    return NULL;
}

static struct error *end(void *state)
{
    struct chrome *chrome = state;
    flush_window(chrome);
    buffer_add_text(&chrome->job->output->text, "\n],\"displayTimeUnit\":\"ns\"}\n");
    json_values_free(&chrome->values);
    buffer_free(&chrome->heads);
    buffer_free(&chrome->tails);
    buffer_free(&chrome->scratch);
    vec_free(&chrome->slots);
    vec_foreach(opening, &chrome->openings)
        buffer_free(&opening->text);
    vec_free(&chrome->openings);
    map_foreach(entry, &chrome->lanes)
        free(entry->value);
    map_free(&chrome->lanes);
    map_free(&chrome->processes);
    map_free(&chrome->stragglers);
    free(chrome);
    return NULL;
}

const struct exporter chrome_exporter = {"chrome", NEED_VALUES, false, begin, take, end};

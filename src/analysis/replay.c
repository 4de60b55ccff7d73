#include "analysis/replay.h"

#include "base/file.h"
#include "formats/text/show.h"

#include <fcntl.h>

enum {
    MAX_TEXT_IN_MEMORY = 16 << 20
};

struct merged {
    struct view *view;
    struct output *output;
};

static void merged_take(void *context, const struct event *event, struct stack *stack UNUSED,
                        struct open_call *call UNUSED)
{
    struct merged *merged = context;
    view_add(merged->view, event, &merged->output->text);
    output_drain(merged->output);
}

static void merged_pause(void *context)
{
    struct merged *merged = context;
    view_flush(merged->view, &merged->output->text);
}

struct extent {
    uint64_t offset;
    size_t len;
};

/** The text of one track: its extents in the spill file, then `text`. */
struct section {
    int32_t pid;
    uint64_t track;
    struct view *view;
    VEC(struct extent) extents;
    struct buffer text;
};

/* One pass serves any number of threads: what does not fit in memory waits in a temporary file. */
struct apart {
    struct view_options options;
    struct output *output;
    VEC(struct section *) sections;
    struct map by_track;
    size_t in_memory;
    int spill;
    uint64_t spilled;
    struct error *failure;
};

static struct error *spill(struct apart *apart)
{
    const char *directory = getenv("TMPDIR") ?: "/tmp";
    if (apart->spill < 0) {
        AUTO_FREE char *path = xasprintf("%s/ptracer-XXXXXX", directory);
        apart->spill = mkostemp(path, O_CLOEXEC);
        if (apart->spill < 0)
            return error_errno("cannot create a temporary file in %s (set TMPDIR)", directory);
        unlink(path);
    }
    vec_foreach(each, &apart->sections) {
        struct section *section = *each;
        if (!section->text.len)
            continue;
        TRY(error_wrap(file_write(apart->spill, buffer_bytes(&section->text)),
                       "a temporary file in %s (set TMPDIR)", directory));
        vec_push(&section->extents, (struct extent){apart->spilled, section->text.len});
        apart->spilled += section->text.len;
        buffer_free(&section->text);
    }
    apart->in_memory = 0;
    return NULL;
}

static void apart_take(void *context, const struct event *event, struct stack *stack UNUSED,
                       struct open_call *call UNUSED)
{
    struct apart *apart = context;
    if (apart->failure)
        return;
    uint64_t key = event->track ^ (uint64_t)event->pid << 40;
    struct section *section = map_get(&apart->by_track, key);
    if (!section) {
        section = NEW(struct section);
        *section = (struct section){event->pid, event->track, .view = view_new(&apart->options)};
        map_put(&apart->by_track, key, section);
        vec_push(&apart->sections, section);
    }
    size_t before = section->text.len;
    view_add(section->view, event, &section->text);
    apart->in_memory += section->text.len - before;
    if (apart->in_memory > MAX_TEXT_IN_MEMORY)
        apart->failure = spill(apart);
    apart->output->is_over |= apart->failure != NULL;
}

static void put_title(const struct reading *reading, const struct section *section,
                      struct buffer *out)
{
    if (section->track >= TRACK_FIRST_COROUTINE) {
        buffer_printf(out, "coroutine %lu", track_coroutine(section->track));
    } else if (section->track) {
        const char *name = reading_thread_name(reading, section->pid, (int32_t)section->track);
        buffer_printf(out, "thread %lu%s", section->track, name ? " (" : "");
        show_name(out, name ?: "");
        buffer_add_text(out, name ? ")" : "");
    } else {
        buffer_add_text(out, "the tracer\n");
        return;
    }
    buffer_printf(out, " of process %d\n", section->pid);
}

static struct error *put_section(struct apart *apart, struct section *section)
{
    struct buffer *out = &apart->output->text;
    view_heading(section->view, out);
    vec_foreach(extent, &section->extents) {
        if (pread(apart->spill, buffer_extend(out, extent->len), extent->len,
                  (off_t)extent->offset) != (ssize_t)extent->len) {
            out->len -= extent->len;
            return error_errno("cannot read a temporary file back");
        }
        output_drain(apart->output);
    }
    buffer_add(out, section->text.items, section->text.len);
    output_drain(apart->output);
    return NULL;
}

static int compare_sections(const void *one, const void *other)
{
    const struct section *a = *(struct section *const *)one, *b = *(struct section *const *)other;
    return (a->pid > b->pid) - (a->pid < b->pid) ?: vec_compare_u64(&a->track, &b->track);
}

static struct error *write_apart(struct reading *reading, struct view_options options,
                                 struct output *output)
{
    struct apart apart = {options, output, .spill = -1};
    reading_scan(reading,
                 &(struct consumer){options.no_values ? 0 : NEED_VALUES, apart_take, &apart, NULL},
                 output);
    vec_sort(&apart.sections, compare_sections);
    vec_foreach(each, &apart.sections) {
        struct section *section = *each;
        if (!apart.failure && !output->is_over) {
            buffer_add_text(&output->text, each == apart.sections.items ? "" : "\n");
            put_title(reading, section, &output->text);
            apart.failure = put_section(&apart, section);
        }
        view_free(section->view);
        vec_free(&section->extents);
        buffer_free(&section->text);
        free(section);
    }
    vec_free(&apart.sections);
    map_free(&apart.by_track);
    auto_close_(&apart.spill);
    return apart.failure;
}

struct error *replay_write(struct reading *reading, struct view_options options, bool by_thread,
                           struct output *output)
{
    options.start_ts = reading->start_ts;
    if (by_thread)
        return write_apart(reading, options, output);
    AUTO(view) struct view *view = view_new(&options);
    struct merged merged = {view, output};
    struct consumer consumer = {NEED_TIME_ORDER | (options.no_values ? 0 : NEED_VALUES),
                                merged_take, &merged, merged_pause};
    view_heading(view, &output->text);
    reading_scan(reading, &consumer, output);
    return NULL;
}

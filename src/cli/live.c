#include "cli/live.h"

#include "base/clock.h"
#include "formats/text/view.h"

#include <inttypes.h>

/* Text goes in batches, since waking the console's thread costs more than a hit. */
#define BATCH_TIME (40 * MILLISECOND)

enum {
    BATCH_SIZE = 64 << 10
};

struct live {
    struct console *console;
    struct server *server;
    struct view *view;
    struct buffer text;
    uint64_t flushed_at;
    uint64_t skipped; /* events, since the console became full */
    bool is_skipping, has_heading;
};

struct live *live_new(struct console *console, struct server *server)
{
    struct live *live = NEW(struct live);
    live->console = console;
    live->server = server;
    /* A client takes the colour out if it has to. */
    struct view_options options = {
        .columns = COLUMNS_DEFAULT,
        .colour = !console || view_wants_colour(STDERR_FILENO),
    };
    live->view = view_new(&options);
    return live;
}

static void text_send(struct live *live)
{
    if (live->text.len && live->console)
        console_add(live->console, buffer_bytes(&live->text));
    if (live->text.len && server_is_watched(live->server))
        server_publish(live->server, buffer_bytes(&live->text));
    live->text.len = 0;

    enum console_state state = live->console ? console_state(live->console) : CONSOLE_READY;
    if (state == CONSOLE_CLOSED)
        live->console = NULL;
    live->is_skipping = state == CONSOLE_FULL;
}

static void skipped_tell(struct live *live)
{
    if (!live->skipped)
        return;
    view_flush(live->view, &live->text);
    buffer_printf(&live->text,
                  "ptracer: the view fell behind and left out %" PRIu64
                  " events; the session has them\n",
                  live->skipped);
    live->skipped = 0;
}

static void show(void *context, const struct event *event)
{
    struct live *live = context;
    if (live->is_skipping) {
        live->skipped++;
        return;
    }
    if (!live->has_heading && live->console)
        view_heading(live->view, &live->text);
    live->has_heading = true;
    skipped_tell(live);
    view_add(live->view, event, &live->text);
    if (live->text.len >= BATCH_SIZE)
        text_send(live);
}

static bool is_seen(const struct live *live)
{
    return live->console || server_is_watched(live->server);
}

struct viewer live_viewer(struct live *live)
{
    return is_seen(live) ? (struct viewer){show, live} : (struct viewer){0};
}

void live_flush(struct live *live)
{
    if (!live->is_skipping)
        skipped_tell(live);
    view_flush(live->view, &live->text);
    text_send(live);
    live->flushed_at = clock_now();
}

uint64_t live_deadline(const struct live *live)
{
    return is_seen(live) ? live->flushed_at + BATCH_TIME : UINT64_MAX;
}

void live_free(struct live *live)
{
    skipped_tell(live);
    live_flush(live);
    view_free(live->view);
    buffer_free(&live->text);
    free(live);
}

#include "cli/repl.h"

#include "base/say.h"
#include "cli/repl/await.h"
#include "cli/repl/editor.h"
#include "cli/repl/verbs.h"
#include "control/options.h"
#include "control/words.h"

#include <errno.h>
#include <signal.h>

static int terminal_serve(struct repl *repl, bool quiet)
{
    AUTO(editor) struct editor *editor = NULL;
    struct error *err = editor_new(&repl->link, &editor);
    if (!err && !quiet)
        err = link_view_begin(&repl->link);
    if (err) {
        say_error(err);
        return 1;
    }
    puts("'help' lists the commands, Tab completes, and Ctrl-C stops the view.");
    for (const char *line; !repl->is_done && (line = editor_read(editor));) {
        verb_execute(repl, line);
        fflush(stdout);
        /* That Ctrl-C was meant for the command. */
        await_take_interrupt();
    }
    if (!repl->link.control && !repl->has_detached)
        say("the tracer of %d has ended", repl->link.pid);
    return 0;
}

/*
 * Reads until `text` holds a whole line, or there is no more. Gives the status to stop with, or 0.
 */
static int script_fill(struct repl *repl, struct buffer *text)
{
    SCOPED(buffer) struct buffer lines = {0};
    while (!text->len || !memchr(text->items, '\n', text->len)) {
        if (text->len > COMMAND_MAX_BYTES) {
            say("a line of a script is limited to %d bytes", COMMAND_MAX_BYTES);
            return 2;
        }
        enum awaited event = await_event(&repl->link, true, AWAIT_FOREVER, &lines);
        await_show(&lines);
        if (event == AWAITED_INTERRUPT)
            return 128 + SIGINT;
        if (event == AWAITED_TRACER_GONE) {
            say("the tracer of %d has ended before the script", repl->link.pid);
            return 1;
        }
        if (event != AWAITED_INPUT)
            continue;
        vec_reserve(text, BUFSIZ);
        ssize_t got = read(STDIN_FILENO, text->items + text->len, BUFSIZ);
        if (got < 0 && errno != EAGAIN) {
            say_error(error_errno("cannot read the script"));
            return 1;
        }
        if (got == 0)
            break;
        text->len += got > 0 ? got : 0;
    }
    return 0;
}

/* A script stops at its first failure, since its later lines would record the wrong thing. */
static int script_serve(struct repl *repl)
{
    SCOPED(buffer) struct buffer text = {0};
    for (unsigned number = 1; !repl->is_done; number++) {
        int status = script_fill(repl, &text);
        if (status || !text.len)
            return status;
        const char *start = buffer_text(&text);
        size_t len = strcspn(start, "\n");
        if (len < text.len && !start[len]) {
            say("the script is UTF-16 or not text at all; save it as UTF-8");
            return 2;
        }
        AUTO_FREE char *line = xstrndup(start, len);
        len += len < text.len;
        text.len -= len;
        memmove(text.items, text.items + len, text.len);

        status = verb_execute(repl, number == 1 ? words_skip_mark(line) : line);
        fflush(stdout);
        if (await_take_interrupt())
            return 128 + SIGINT;
        if (status) {
            say("the script stops at line %u", number);
            return status;
        }
    }
    return 0;
}

int repl_run(const struct command *command, bool owns_tracer)
{
    struct repl repl = {0};
    struct error *err = link_open(&repl.link, command->pids.items[0], command->base);
    if (!err)
        err = await_open();
    int status = 1;
    if (!err) {
        error_free(link_refresh(&repl.link));
        status = isatty(STDIN_FILENO) ? terminal_serve(&repl, command->quiet) : script_serve(&repl);
        await_close();
    }
    say_error(err);
    link_view_end(&repl.link);
    if (owns_tracer && repl.link.control && !repl.has_detached) {
        int detached = verb_send(&repl, (char *[]){"--detach", NULL});
        status = status ? status : detached;
    }
    link_free(&repl.link);
    return status;
}

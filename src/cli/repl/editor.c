#include "cli/repl/editor.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/repl/await.h"
#include "cli/repl/complete.h"
#include "cli/repl/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <histedit.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <wchar.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

/* Triggers and other clients change the state too. */
#define PROMPT_LIFE SECOND

enum {
    HISTORY_SIZE = 1000,
    COMPLETIONS_SHOWN = 100,
};

struct editor {
    struct link *link;
    EditLine *line;
    int keys; /* the terminal, opened again so as not to block; or -1 */
    History *history;
    char *history_path; /* or NULL */
    char *prompt;
    uint64_t prompt_expiry;
    int columns;
    locale_t locale;
    bool is_cancelled; /* Ctrl-C ended the line */
};

static struct editor *editor_of(EditLine *line)
{
    void *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static char *prompt_get(EditLine *line)
{
    return editor_of(line)->prompt;
}

static char *prompt_renew(struct editor *editor)
{
    /* The tracer's end is noticed by the next wait. */
    uint64_t began = clock_now();
    error_free(link_refresh(editor->link));
    uint64_t now = clock_now();
    /* With very many probes a status is costly, and is asked for less often. */
    editor->prompt_expiry = now + PROMPT_LIFE + 20 * (now - began);
    return listing_prompt(editor->link);
}

static int columns_now(void)
{
    struct winsize size;
    return ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

/* The cells from the start of the prompt to the cursor. */
static int cursor_offset(struct editor *editor)
{
    int cells = (int)mbstowcs(NULL, editor->prompt, 0);
    const LineInfoW *info = el_wline(editor->line);
    for (const wchar_t *at = info->buffer; at < info->cursor; at++)
        cells += wcwidth(*at) < 0 ? 2 : wcwidth(*at);
    return cells;
}

/* Takes the prompt and the line off the screen, and prints `lines` where they were. */
static void line_erase(struct editor *editor, struct buffer *lines)
{
    int rows = cursor_offset(editor) / editor->columns;
    if (!getenv("TERM") || text_terminal_is_dumb())
        fputs("\n", stdout);
    else if (rows > 0)
        printf("\033[%dA\r\033[J", rows);
    else
        fputs("\r\033[J", stdout);
    fflush(stdout);
    if (lines)
        await_show(lines);
}

static void prompt_check(struct editor *editor)
{
    AUTO_FREE char *prompt = prompt_renew(editor);
    if (strcmp(prompt, editor->prompt) == 0)
        return;
    line_erase(editor, NULL);
    free(editor->prompt);
    editor->prompt = TAKE(prompt);
    el_set(editor->line, EL_REFRESH);
}

static void terminal_retake(struct editor *editor)
{
    line_erase(editor, NULL);
    editor->columns = columns_now();
    el_set(editor->line, EL_PREP_TERM, 0);
    el_set(editor->line, EL_PREP_TERM, 1);
    el_resize(editor->line);
    el_set(editor->line, EL_REFRESH);
}

/* False if the line ends here. */
static bool key_await(struct editor *editor)
{
    SCOPED(buffer) struct buffer lines = {0};
    for (;;) {
        fflush(stdout);
        switch (await_event(editor->link, true, editor->prompt_expiry, &lines)) {
        case AWAITED_INPUT:
            return true;
        case AWAITED_TRACER_GONE:
            return false;
        case AWAITED_TIMEOUT:
            prompt_check(editor);
            continue;
        case AWAITED_REDRAW:
            terminal_retake(editor);
            continue;
        case AWAITED_INTERRUPT:
            editor->is_cancelled = !editor->link->view;
            if (editor->is_cancelled) {
                tcflush(STDIN_FILENO, TCIFLUSH);
                return false;
            }
            link_view_end(editor->link);
            buffer_add_text(&lines, "The view is off; recording goes on. 'view' turns it on.\n");
            break;
        case AWAITED_LINES:
            break;
        }
        line_erase(editor, &lines);
        el_set(editor->line, EL_REFRESH);
    }
}

/* A key that was announced can be gone: flushed, or taken by the shell or by another reader. */
static bool byte_read(struct editor *editor, char *out)
{
    while (key_await(editor)) {
        ssize_t got = read(editor->keys >= 0 ? editor->keys : STDIN_FILENO, out, 1);
        if (got >= 0 || errno != EAGAIN)
            return got == 1;
    }
    return false;
}

/* libedit's source of characters: 1 for one, and 0 for the end. */
static int key_read(EditLine *line, wchar_t *out)
{
    mbstate_t state = {0};
    for (char byte; byte_read(editor_of(line), &byte);) {
        size_t result = mbrtowc(out, &byte, 1, &state);
        if (result <= 1)
            return 1;
        if (result == (size_t)-1)
            state = (mbstate_t){0};
    }
    *out = L'\0';
    return 0;
}

static void completions_show(struct editor *editor, const struct words *words)
{
    size_t count = words->len < COMPLETIONS_SHOWN ? words->len : COMPLETIONS_SHOWN, width = 0;
    for (size_t i = 0; i < count; i++)
        width = strlen(words->items[i]) > width ? strlen(words->items[i]) : width;
    size_t across = (size_t)editor->columns / (width + 2);
    SCOPED(buffer) struct buffer lines = {0};
    for (size_t i = 0; i < count; i++) {
        const char *word = words->items[i];
        text_escape(&lines, bytes_of_text(word), 0);
        if (i + 1 == count || !across || (i + 1) % across == 0)
            buffer_add_byte(&lines, '\n');
        else
            buffer_printf(&lines, "%*s", (int)(width + 2 - strlen(word)), "");
    }
    if (count < words->len)
        buffer_printf(&lines, "... and %zu more\n", words->len - count);
    line_erase(editor, &lines);
    el_set(editor->line, EL_REFRESH);
}

static unsigned char key_complete(EditLine *line, int key)
{
    (void)key;
    struct editor *editor = editor_of(line);
    const LineInfo *info = el_line(line);
    AUTO_FREE char *before = xstrndup(info->buffer, info->cursor - info->buffer);
    SCOPED(completions) struct completions found = {0};
    completions_find(editor->link, before, &found);
    if (!found.words.len)
        return CC_REFRESH_BEEP;

    const char *first = found.words.items[0], *last = vec_last(&found.words);
    size_t shared = found.typed;
    while (first[shared] && first[shared] == last[shared])
        shared++;
    while (shared > found.typed && (first[shared] & 0xc0) == 0x80)
        shared--;
    SCOPED(buffer) struct buffer more = {0};
    text_escape(&more, bytes_of(first + found.typed, shared - found.typed), 0);
    if (more.len)
        el_insertstr(line, buffer_text(&more));
    else if (found.words.len > 1)
        completions_show(editor, &found.words);
    return CC_REFRESH;
}

/* libedit never frees its copies of the function's name and help. */
static void tab_bind(EditLine *line)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable();
#endif
    el_set(line, EL_ADDFN, "complete", "Complete the word", key_complete);
#ifdef __SANITIZE_ADDRESS__
    __lsan_enable();
#endif
    el_set(line, EL_BIND, "^I", "complete", NULL);
}

/* Under sudo, HOME can be another user's, who could not write what root had left there. */
static char *history_path(void)
{
    const char *home = getenv("HOME");
    struct stat about;
    if (!home || stat(home, &about) || about.st_uid != geteuid())
        return NULL;
    return xasprintf("%s/.ptracer_history", home);
}

static struct editor *editor_make(struct link *link)
{
    struct editor *editor = NEW(struct editor);
    editor->link = link;
    /* The flags of standard input are the shell's too. */
    editor->keys = open("/proc/self/fd/0", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    /* For this thread alone: patterns must mean the same in the tracer as on a command line. */
    editor->locale = newlocale(LC_CTYPE_MASK, "", NULL);
    editor->history = history_init();
    editor->history_path = history_path();
    return editor;
}

struct error *editor_new(struct link *link, struct editor **out)
{
    AUTO(editor) struct editor *editor = editor_make(link);
    locale_t outer = uselocale(editor->locale);
    EditLine *line = editor->line = el_init("ptracer", stdin, stdout, stderr);
    if (line && editor->history) {
        HistEvent event;
        history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
        history(editor->history, &event, H_SETUNIQUE, 1);
        if (editor->history_path)
            history(editor->history, &event, H_LOAD, editor->history_path);
        el_set(line, EL_CLIENTDATA, editor);
        el_set(line, EL_EDITOR, "emacs");
        el_set(line, EL_PROMPT, prompt_get);
        el_set(line, EL_GETCFN, key_read);
        el_set(line, EL_HIST, history, editor->history);
        /* Or Ctrl-C would drop a piece of the output, and leave the screen unlike our idea of it.
         */
        el_set(line, EL_SETTY, "-d", "+noflsh", NULL);
        tab_bind(line);
        el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
        el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
        el_source(line, NULL);
    }
    uselocale(outer);
    if (!line || !editor->history)
        return error_new("cannot set the terminal up for editing");
    *out = TAKE(editor);
    return NULL;
}

void editor_free(struct editor *editor)
{
    locale_t outer = uselocale(editor->locale);
    if (editor->history && editor->history_path)
        history(editor->history, &(HistEvent){0}, H_SAVE, editor->history_path);
    if (editor->history)
        history_end(editor->history);
    if (editor->line)
        el_end(editor->line);
    uselocale(outer);
    if (editor->locale)
        freelocale(editor->locale);
    if (editor->keys >= 0)
        close(editor->keys);
    free(editor->history_path);
    free(editor->prompt);
    free(editor);
}

const char *editor_read(struct editor *editor)
{
    free(editor->prompt);
    editor->prompt = prompt_renew(editor);
    editor->columns = columns_now();
    editor->is_cancelled = false;
    locale_t outer = uselocale(editor->locale);
    el_resize(editor->line);
    await_hold_messages(true);
    const char *text = el_gets(editor->line, &(int){0});
    if (!text)
        puts(editor->is_cancelled ? "^C" : "");
    fflush(stdout);
    await_hold_messages(false);
    if (text && text[strspn(text, " \n")]) {
        AUTO_FREE char *entry = xstrndup(text, strcspn(text, "\n"));
        history(editor->history, &(HistEvent){0}, H_ENTER, entry);
    }
    uselocale(outer);
    return editor->is_cancelled ? "" : text;
}

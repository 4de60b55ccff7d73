#include "cli/repl/verbs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/near.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/list.h"
#include "cli/read.h"
#include "cli/repl/await.h"
#include "cli/repl/listing.h"
#include "control/options.h"
#include "control/words.h"
#include "spec/quantity.h"

#include <ctype.h>

int verb_send(struct repl *repl, char *const options[])
{
    AUTO(command) struct command *command = NULL;
    struct error *err = link_parse(&repl->link, options, &command);
    if (err)
        return status_of_error(err);
    if (command->help) {
        options_print_help(SOURCE_ATTACH, command->help_all, stdout);
        return 0;
    }
    if (command->interactive || command->background || command->watch || command->version)
        return status_of_error(
            error_usage("-i, --background, --watch and --version mean nothing here"));
    int status = link_send(&repl->link, command);
    repl->has_detached |= command->detach && !status;
    repl->is_done |= repl->has_detached;
    return status;
}

/* Quotes are not needed, but fingers that know the shell type them. */
static char *unquoted(const char *object)
{
    size_t len = strlen(object);
    bool is_quoted =
        len > 1 && strchr("'\"", *object) && strchr(object + 1, *object) == object + len - 1;
    return is_quoted ? xstrndup(object + 1, len - 2) : xstrdup(object);
}

static int run_option(struct repl *repl, const struct verb *verb, const char *object)
{
    AUTO_FREE char *value = *object ? unquoted(object) : NULL;
    return verb_send(repl, (char *[]){(char *)verb->option, value, NULL});
}

static int run_toggle(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb, (void)object;
    /* A base that is not in use yet has no status. */
    error_free(link_refresh(&repl->link));
    bool is_open = json_get_bool(repl->link.status, "open");
    return verb_send(repl, (char *[]){is_open ? "--session=stop" : "--session=start", NULL});
}

static int run_use(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb;
    free(repl->link.base);
    repl->link.base = *object ? unquoted(object) : NULL;
    json_object_put(TAKE(repl->link.status));
    return 0;
}

static int run_sessions(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb, (void)object;
    struct error *err = link_refresh(&repl->link);
    if (!err)
        listing_print_sessions(&repl->link);
    return status_of_error(err);
}

static int run_probes(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb;
    struct error *err = link_refresh(&repl->link);
    if (!err)
        listing_print_probes(&repl->link, object);
    return status_of_error(err);
}

static int run_view(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb;
    if (*object && strcmp(object, "on") != 0 && strcmp(object, "off") != 0)
        return status_of_error(error_usage("view takes on or off"));
    if (strcmp(object, "off") != 0)
        return status_of_error(link_view_begin(&repl->link));
    link_view_end(&repl->link);
    return 0;
}

static int run_wait(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb;
    uint64_t time = 0;
    struct error *err = *object ? quantity_time(object, &time) : NULL;
    if (err)
        return status_of_error(err);
    uint64_t deadline = *object ? clock_now() + time : AWAIT_FOREVER;
    SCOPED(buffer) struct buffer lines = {0};
    enum awaited event;
    do {
        event = await_event(&repl->link, false, deadline, &lines);
        await_show(&lines);
    } while (event == AWAITED_LINES || event == AWAITED_REDRAW);
    if (event == AWAITED_INTERRUPT)
        link_view_end(&repl->link);
    return 0;
}

static int run_subcommand(struct repl *repl, const struct verb *verb, const char *object)
{
    SCOPED(words) struct words argv = {0};
    vec_push(&argv, xstrdup(verb->name));
    if (verb->object == OBJECT_SESSION) {
        /* Sessions can be read after the tracer has gone, by the last status that it gave. */
        error_free(link_refresh(&repl->link));
        const char *path = status_text(link_session(&repl->link), "path");
        if (*path || repl->link.base) {
            vec_push(&argv, xstrdup("-d"));
            vec_push(&argv, xstrdup(repl->link.base ? repl->link.base : file_path_shorten(path)));
        }
    } else {
        vec_push(&argv, xstrdup("-p"));
        vec_push(&argv, xasprintf("%d", repl->link.pid));
    }
    struct error *err = words_split(object, &argv);
    if (err)
        return status_of_error(err);
    vec_push(&argv, NULL);
    /* getopt reorders what it is given. */
    AUTO_FREE char **copy = xmemdup(argv.items, argv.len * sizeof *argv.items);
    return verb->main((int)argv.len - 1, copy);
}

static int run_quit(struct repl *repl, const struct verb *verb, const char *object)
{
    (void)verb, (void)object;
    repl->is_done = true;
    return 0;
}

static struct error *verb_unknown(const char *name)
{
    struct nearest nearest = {.word = name};
    SCOPED(buffer) struct buffer starting = {0};
    for (const struct verb *verb = verb_table(); verb->name; verb++) {
        nearest_offer(&nearest, verb->name);
        if (text_starts_with(verb->name, name))
            buffer_printf(&starting, "%s%s", starting.len ? ", " : "", verb->name);
    }
    if (starting.len)
        return error_usage("'%s' could be any of %s", name, buffer_text(&starting));
    if (nearest.best)
        return error_usage("unknown command '%s'; did you mean '%s'?", name, nearest.best);
    return error_usage("unknown command '%s'; help lists them", name);
}

static int run_help(struct repl *repl, const struct verb *verb, const char *object)
{
    if (!*object) {
        for (verb = verb_table(); verb->name; verb++)
            printf("  %-8s %-19s %s\n", verb->name, verb->usage, verb->summary);
        puts("\nA line can also hold ptracer's options, as in: -A parse@arg1 -D 3\n"
             "Tab completes. Ctrl-C stops the view. 'help COMMAND' says more.");
        return 0;
    }
    if (!(verb = verb_find(object)))
        return status_of_error(verb_unknown(object));
    if (verb->main)
        return run_subcommand(repl, verb, "--help");
    printf("%s%s%s\n  %c%s.\n  %s\n", verb->name, *verb->usage ? " " : "", verb->usage,
           toupper(*verb->summary), verb->summary + 1, verb->details);
    if (verb->option)
        printf("  As an option: %s\n", verb->option);
    return 0;
}

#define SENDS(text) .option = (text), .run = run_option
#define STANDS_FOR(function) .run = run_subcommand, .main = (function)

/* clang-format off */
static const struct verb table[] = {
    {"trace", OBJECT_VALUE, "PATTERN", "add probes",
     "Examples: trace parse; trace ^db_; trace read@libc", SENDS("-P")},
    {"drop", OBJECT_VALUE, "PATTERN", "remove probes",
     "'drop .@*' removes them all.", SENDS("-U")},
    {"args", OBJECT_VALUE, "PATTERN[@ITEM,...]", "record arguments",
     "Examples: args parse; args open@arg1/s; args serve@req->path; args serve@clear",
     SENDS("-A")},
    {"retval", OBJECT_VALUE, "PATTERN[@ITEM,...]", "record the result, and items at the return",
     "Examples: retval parse; retval open@retval/i32,errno", SENDS("-R")},
    {"trigger", OBJECT_VALUE, "PATTERN@ACTION,...", "keep only some calls, or act on them",
     "Example: trigger serve@if:retval < 0 || dur > 10ms,backtrace", SENDS("-T")},
    {"filter", OBJECT_VALUE, "PATTERN", "record only these and what they call",
     "'filter PATTERN@clear' undoes it.", SENDS("-F")},
    {"notrace", OBJECT_VALUE, "PATTERN", "record neither these nor what they call",
     "'notrace PATTERN@clear' undoes it.", SENDS("-N")},
    {"caller", OBJECT_VALUE, "PATTERN", "record only the paths that lead to these",
     "'caller PATTERN@clear' undoes it.", SENDS("-C")},
    {"hide", OBJECT_VALUE, "PATTERN", "leave these out, but not what they call",
     "'hide PATTERN@clear' undoes it.", SENDS("-H")},
    {"depth", OBJECT_VALUE, "N", "record only calls up to N deep",
     "'depth 0' lifts the limit.", SENDS("-D")},
    {"time", OBJECT_VALUE, "TIME", "record only calls that take this long",
     "Example: time 5ms. 'time 0' lifts the limit.", SENDS("-t")},
    {"list", OBJECT_FUNCTION, "[PATTERN]", "show what can be traced", STANDS_FOR(list_main)},
    {"probes", OBJECT_FUNCTION, "[TEXT]", "show the probes and their hits",
     "The busiest come first. TEXT picks those whose names hold it.", .run = run_probes},
    {"status", OBJECT_NONE, "", "show the tracer's state",
     "'--status --json' gives it as JSON.", SENDS("--status")},
    {"start", OBJECT_NONE, "", "open the next session",
     "It goes on with the specs of the last one.", SENDS("--session=start")},
    {"stop", OBJECT_NONE, "", "finish the session",
     "It is whole on disk when the prompt returns.", SENDS("--session=stop")},
    {"toggle", OBJECT_NONE, "", "stop if a session is open, and otherwise start",
     "The prompt shows which it is.", .run = run_toggle},
    {"rotate", OBJECT_NONE, "", "finish the session and open the next",
     "No call falls between the two.", SENDS("--session=rotate")},
    {"pause", OBJECT_NONE, "", "record nothing for now",
     "The session stays open, and the target runs at full speed.", SENDS("--trace=off")},
    {"resume", OBJECT_NONE, "", "record again",
     "It undoes pause.", SENDS("--trace=on")},
    {"snapshot", OBJECT_NONE, "", "write the flight recorder out as a session",
     "'--ring 16M' turns the flight recorder on.", SENDS("--snapshot")},
    {"sessions", OBJECT_NONE, "", "list the sessions",
     "A star marks the one that replay and report read.", .run = run_sessions},
    {"use", OBJECT_BASE, "[BASE]", "address another series of sessions",
     "Later commands get -o BASE; 'start' opens BASE.1. Alone, it goes back to the first.",
     .run = run_use},
    {"view", OBJECT_SWITCH, "[on|off]", "show events as they happen",
     "Ctrl-C turns it off too. Recording goes on either way.", .run = run_view},
    {"replay", OBJECT_SESSION, "[OPTIONS] [SESSION]", "show a session's calls",
     STANDS_FOR(replay_main)},
    {"report", OBJECT_SESSION, "[OPTIONS] [SESSION]", "show its totals for each function",
     STANDS_FOR(report_main)},
    {"graph", OBJECT_SESSION, "[OPTIONS] [SESSION]", "show its call graph",
     STANDS_FOR(graph_main)},
    {"info", OBJECT_SESSION, "[OPTIONS] [SESSION]", "describe it", STANDS_FOR(info_main)},
    {"export", OBJECT_SESSION, "[OPTIONS] [SESSION]", "write it in another format",
     STANDS_FOR(export_main)},
    {"wait", OBJECT_TIME, "[TIME]", "let the target run, for a script",
     "It ends after TIME, at Ctrl-C, or when the tracer does. Example: wait 5s", .run = run_wait},
    {"detach", OBJECT_NONE, "", "let go of the target, and quit",
     "It ends the tracer even if another ptracer started that.", SENDS("--detach")},
    {"quit", OBJECT_NONE, "", "leave, as Ctrl-D does",
     "It detaches if this ptracer attached, and otherwise leaves the tracer running.",
     .run = run_quit},
    {"help", OBJECT_VERB, "[COMMAND]", "list the commands, or explain one",
     "Any start of a command's name will do, if no other has it.", .run = run_help},
    {0},
};
/* clang-format on */

const struct verb *verb_table(void)
{
    return table;
}

const struct verb *verb_find(const char *name)
{
    name = strcmp(name, "exit") == 0 ? "quit" : strcmp(name, "?") == 0 ? "help" : name;
    const struct verb *found = NULL;
    size_t count = 0;
    for (const struct verb *verb = table; verb->name; verb++)
        if (text_starts_with(verb->name, name)) {
            found = verb;
            count++;
        }
    return count == 1 ? found : NULL;
}

static int options_execute(struct repl *repl, const char *line)
{
    SCOPED(words) struct words options = {0};
    struct error *err = words_split(line, &options);
    vec_push(&options, NULL);
    return err ? status_of_error(err) : verb_send(repl, options.items);
}

int verb_execute(struct repl *repl, const char *line)
{
    static const char blanks[] = " \t\r\n";
    line += strspn(line, blanks);
    if (!*line || *line == '#')
        return 0;
    if (*line == '-')
        return options_execute(repl, line);

    AUTO_FREE char *name = xstrndup(line, strcspn(line, blanks));
    line += strlen(name);
    line += strspn(line, blanks);
    size_t len = strlen(line);
    while (len && strchr(blanks, line[len - 1]))
        len--;
    AUTO_FREE char *object = xstrndup(line, len);

    const struct verb *verb = verb_find(name);
    if (!verb)
        return status_of_error(verb_unknown(name));
    if (verb->object == OBJECT_NONE && *object)
        return status_of_error(error_usage("%s takes nothing after it", verb->name));
    if (verb->object == OBJECT_VALUE && !*object)
        return status_of_error(
            error_usage("%s needs %s; see help %s", name, verb->usage, verb->name));
    return verb->run(repl, verb, object);
}

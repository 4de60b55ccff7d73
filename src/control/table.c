#include "control/table.h"

#include "base/clock.h"
#include "capture/compile.h"
#include "spec/quantity.h"
#include "spec/rule.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

static void *field_of(const struct setting *setting)
{
    return (char *)setting->command + setting->option->field;
}

static struct error *set_flag(const struct setting *setting)
{
    *(bool *)field_of(setting) = true;
    return NULL;
}

static struct error *set_text(const struct setting *setting)
{
    char **text = field_of(setting);
    free(*text);
    *text = xstrdup(setting->value);
    return NULL;
}

static struct error *add_word(const struct setting *setting)
{
    struct words *words = field_of(setting);
    vec_push(words, xstrdup(setting->value));
    return NULL;
}

/* A number is appended to it, which would make "." the hidden directory "..1". */
static struct error *set_base(const struct setting *setting)
{
    AUTO_FREE char *path = xstrdup(setting->value);
    const char *name = basename(path);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "/") == 0)
        return error_usage("'%s' is only a directory; add a name for the sessions, as in ./trace",
                           setting->value);
    return set_text(setting);
}

static struct error *add_directory(const struct setting *setting)
{
    struct stat status;
    if (stat(setting->value, &status) != 0)
        return error_usage("cannot look in %s: %s", setting->value, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_usage("%s is a file; give the directory that holds it", setting->value);
    return add_word(setting);
}

static struct error *set_quantity(const struct setting *setting,
                                  struct error *parse(const char *, uint64_t *))
{
    struct optional *number = field_of(setting);
    TRY(parse(setting->value, &number->value));
    if (setting->option->most && number->value > setting->option->most)
        return error_usage("%s is over the limit of %" PRIu64, setting->value,
                           setting->option->most);
    number->given = true;
    return NULL;
}

static struct error *set_count(const struct setting *setting)
{
    return set_quantity(setting, quantity_count);
}

static struct error *set_time(const struct setting *setting)
{
    return set_quantity(setting, quantity_time);
}

/* A session takes a millisecond or so to create, and the targets wait meanwhile. */
static struct error *set_rotate_time(const struct setting *setting)
{
    TRY(set_time(setting));
    uint64_t time = setting->command->rotate_time.value;
    if (time && time < 10 * MILLISECOND)
        return error_usage("%s is too often; the least is 10ms", setting->value);
    return NULL;
}

static struct error *set_size(const struct setting *setting)
{
    return set_quantity(setting, quantity_size);
}

static struct error *set_percent(const struct setting *setting)
{
    return set_quantity(setting, quantity_percent);
}

/* The value's place among the option's choices, from 1: the enums keep the same order. */
static struct error *choice_find(const struct setting *setting, unsigned *out)
{
    AUTO_FREE char *choices = xstrdup(setting->option->value);
    char *rest = choices;
    for (*out = 1; rest; ++*out)
        if (strcmp(strsep(&rest, "|"), setting->value) == 0)
            return NULL;
    return error_usage("'%s' is not one of %s", setting->value, setting->option->value);
}

static struct error *set_choice(const struct setting *setting)
{
    return choice_find(setting, field_of(setting));
}

static struct error *set_session(const struct setting *setting)
{
    if (strcmp(setting->value, "end") != 0)
        return set_choice(setting);
    setting->command->session = SESSION_STOP;
    return NULL;
}

static struct error *set_match(const struct setting *setting)
{
    unsigned choice;
    TRY(choice_find(setting, &choice));
    *setting->style = choice - 1;
    return NULL;
}

static struct error *add_rules(const struct setting *setting)
{
    return rules_parse((enum rule_kind)setting->option->letter, setting->value, *setting->style,
                       &setting->command->rules);
}

static struct error *add_signal(const struct setting *setting)
{
    struct signal_trigger trigger;
    TRY(signal_trigger_parse(setting->value, &trigger));
    vec_push(&setting->command->signals, trigger);
    return NULL;
}

static struct error *add_locations(const struct setting *setting)
{
    AUTO_FREE char *list = xstrdup(setting->value);
    for (char *rest = list; rest;) {
        char *file = strsep(&rest, ";");
        char *suffix = strrchr(file, '@');
        bool hides = suffix && strcmp(suffix, "@hide") == 0;
        if (hides)
            *suffix = '\0';
        if (!*file)
            return error_usage("expected a source file or directory, and perhaps @hide");
        vec_push(&setting->command->locations, (struct source_filter){xstrdup(file), hides});
    }
    return NULL;
}

/* Blanks separate too, since that is how pidof and pgrep print several. */
static struct error *add_pids(const struct setting *setting)
{
    static const char separators[] = ", \t\n";
    struct command *command = setting->command;
    if (!setting->value[strspn(setting->value, separators)])
        return error_usage("the process id is empty; is the program running?");
    AUTO_FREE char *list = xstrdup(setting->value);
    char *rest = list;
    for (char *word; (word = strtok_r(rest, separators, &rest));) {
        uint64_t pid = 0;
        AUTO(error) struct error *err = quantity_count(word, &pid);
        if (err || !pid || pid > INT_MAX)
            return error_usage("'%s' is not a process id; pidof or pgrep finds one by name", word);
        vec_remove_value(&command->pids, (pid_t)pid);
        if (command->pids.len == COMMAND_MAX_PIDS)
            return error_usage("a command is limited to %d processes", COMMAND_MAX_PIDS);
        vec_push(&command->pids, (pid_t)pid);
    }
    return NULL;
}

enum {
    TYPED = SOURCE_RUN | SOURCE_ATTACH,
    RUNNING = SOURCE_ATTACH | SOURCE_MESSAGE,
    ANY = TYPED | RUNNING,
};

#define HEADING(text)  \
    {                  \
        .help = (text) \
    }
#define RULE ANY, TRAIT_SPEC, .apply = add_rules
#define COMMON_RULE ANY, TRAIT_SPEC | TRAIT_COMMON, .apply = add_rules
#define SETS(how, member) .apply = (how), .field = offsetof(struct command, member)

/* clang-format off */
static const struct option_entry table[] = {
    HEADING("Processes"),
    {'p', "pid", "PID,...", "attach, or command the ptracer that holds it",
     RUNNING, TRAIT_COMMON, .apply = add_pids},
    {0, "children", NULL, "also attach to the children that exist",
     RUNNING, SETS(set_flag, children)},
    {0, "no-follow", NULL, "leave new children alone",
     ANY, SETS(set_flag, no_follow)},
    {0, "background", NULL, "return once armed, and keep tracing",
     RUNNING, TRAIT_COMMON, SETS(set_flag, background)},

    HEADING("Functions and values (PATTERN is a name or a regex, and perhaps @MODULE)"),
    {'P', "patch", "PATTERN", "trace these functions",
     COMMON_RULE},
    {'U', "unpatch", "PATTERN", "do not trace these", RULE},
    {'A', "argument", "PATTERN[@ITEM,...]", "record arguments, such as f@arg1,req->path",
     COMMON_RULE},
    {'R', "retval", "PATTERN[@ITEM,...]", "record the result, and items at the return",
     COMMON_RULE},
    {'a', "auto-args", NULL, "record all arguments and results, from DWARF",
     ANY, TRAIT_SPEC | TRAIT_COMMON, SETS(set_flag, auto_args)},
    {0, "no-libcall", NULL, "leave library calls out of the default choice",
     ANY, TRAIT_SPEC, SETS(set_flag, no_libcall)},
    {0, "pending", NULL, "wait for a name that matches nothing yet",
     ANY, SETS(set_flag, pending)},
    {0, "match", "regex|glob|simple", "how patterns match",
     ANY, TRAIT_MATCH, .apply = set_match},
    {0, "demangle", "simple|full|no", "how C++ and Rust names are shown",
     ANY, SETS(set_choice, demangle)},
    {0, "string-size", "SIZE", "the longest string to read (256)",
     ANY, TRAIT_SPEC, SETS(set_size, string_size), .most = STRING_SIZE_MAX},
    {0, "debug-dir", "DIR", "also look here for separate debug files",
     ANY, TRAIT_PATH, SETS(add_directory, debug_dirs)},
    {0, "types", "FILE", "take types for casts from this object file",
     ANY, TRAIT_PATH, SETS(add_word, type_files)},

    HEADING("Filters and triggers"),
    {'F', "filter", "PATTERN", "only these and what they call",
     COMMON_RULE},
    {'N', "notrace", "PATTERN", "neither these nor what they call",
     COMMON_RULE},
    {'C', "caller-filter", "PATTERN", "only the paths that lead to these", RULE},
    {'H', "hide", "PATTERN", "not these, but still what they call", RULE},
    {'D', "depth", "N", "only calls up to N deep",
     ANY, TRAIT_SPEC | TRAIT_COMMON, SETS(set_count, depth), .most = UINT32_MAX},
    {'t', "time-filter", "TIME", "only calls that take this long, such as 5ms",
     ANY, TRAIT_SPEC | TRAIT_COMMON, SETS(set_time, least_duration)},
    {'Z', "size-filter", "SIZE", "only functions with this much code",
     ANY, TRAIT_SPEC, SETS(set_size, least_size)},
    {'L', "loc-filter", "FILE[@hide]", "only functions from this source, or none",
     ANY, TRAIT_SPEC, .apply = add_locations},
    {'T', "trigger", "PATTERN@ACTION,...", "act on a call, as in f@if:dur>5ms,backtrace",
     COMMON_RULE},
    {0, "signal", "SIG@ACTION,...", "act on a signal sent to the target",
     ANY, .apply = add_signal},

    HEADING("Sessions"),
    {'o', "output", "BASE", "record in BASE.1, BASE.2, ... (ptracer.data)",
     ANY, TRAIT_PATH | TRAIT_COMMON, SETS(set_base, base)},
    {'d', "data", "BASE", "the same as -o",
     ANY, TRAIT_PATH, SETS(set_base, base)},
    {0, "format", "binary|json", "how events are stored",
     ANY, SETS(set_choice, format)},
    {0, "duration", "TIME", "end after this long",
     ANY, TRAIT_COMMON, SETS(set_time, duration)},
    {0, "count", "N", "end after N recorded calls",
     ANY, SETS(set_count, count)},
    {0, "session", "start|stop|rotate", "open a session, finish it, or both",
     ANY, TRAIT_COMMON, SETS(set_session, session)},
    {0, "trace", "on|off", "resume or pause",
     ANY, SETS(set_choice, trace)},
    {0, "no-trace-from-start", NULL, "start paused",
     ANY, SETS(set_flag, start_paused)},
    {0, "rotate-size", "SIZE", "begin a new session at this size, such as 64M",
     ANY, SETS(set_size, rotate_size)},
    {0, "rotate-time", "TIME", "begin a new session this often",
     ANY, SETS(set_rotate_time, rotate_time)},
    {0, "keep", "N", "delete all but this tracer's newest N",
     ANY, SETS(set_count, keep)},
    {0, "ring", "SIZE", "keep only the newest events, in memory",
     ANY, TRAIT_COMMON, SETS(set_size, ring)},
    {0, "snapshot", NULL, "write the ring out as a session",
     RUNNING, SETS(set_flag, snapshot)},

    HEADING("Engine"),
    {0, "engine", "trap|jump", "breakpoints, or much faster patched jumps",
     ANY, TRAIT_COMMON, SETS(set_choice, engine)},
    {0, "scheme", "locking|lockless", "on a full jump buffer: wait, or drop events",
     ANY, SETS(set_choice, scheme)},
    {'b', "buffer", "SIZE", "the size of each thread's jump buffer",
     ANY, SETS(set_size, buffer_size)},
    {0, "max-overhead", "PERCENT", "throttle hot probes to stay under this",
     ANY, SETS(set_percent, max_overhead)},
    {0, "no-inject", NULL, "add no code to the target; slower, less safe",
     ANY, SETS(set_flag, no_inject)},

    HEADING("Control"),
    {0, "status", NULL, "show the tracer's sessions and probes",
     RUNNING, TRAIT_COMMON, SETS(set_flag, status)},
    {0, "json", NULL, "give --status as JSON",
     RUNNING, SETS(set_flag, json)},
    {0, "watch", NULL, "show a running tracer's live view",
     RUNNING, SETS(set_flag, watch)},
    {0, "detach", NULL, "make the tracer let go",
     RUNNING, TRAIT_COMMON, SETS(set_flag, detach)},
    {'i', "interactive", NULL, "open the prompt",
     RUNNING, TRAIT_COMMON, SETS(set_flag, interactive)},
    {'q', "quiet", NULL, "show no live view",
     ANY, TRAIT_COMMON, SETS(set_flag, quiet)},
    {0, "opt-file", "FILE", "read more options from a file",
     TYPED, .traits = TRAIT_INCLUDE},
    {'h', "help", NULL, "describe the common options",
     TYPED, SETS(set_flag, help)},
    {0, "help-all", NULL, "describe every option",
     TYPED, TRAIT_COMMON, SETS(set_flag, help_all)},
    {'V', "version", NULL, "show the version",
     TYPED, SETS(set_flag, version)},
    {0, "complete-function", "PREFIX", "list the functions that start with this",
     SOURCE_MESSAGE, SETS(set_text, complete_function)},
    {0, "complete-item", "FUNCTION@PREFIX", "list the items that start with this",
     SOURCE_MESSAGE, SETS(set_text, complete_item)},
    {0},
};
/* clang-format on */

const struct option_entry *option_table(void)
{
    return table;
}

#include "cli/read_options.h"

#include "base/near.h"
#include "cli/read_table.h"
#include "control/options.h"
#include "control/words.h"
#include "spec/item.h"
#include "spec/quantity.h"
#include "spec/rule.h"

#include <getopt.h>

enum {
    MAX_SLOWEST = 100000
};

struct parsing {
    struct read_options *options;
    struct words filters; /* as arguments for command_parse */
    const char *data, *subject;
    enum match_style style;
};

/** The index of `word` in "a|b|c". */
static struct error *parse_choice(const char *word, const char *choices, unsigned *out)
{
    AUTO_FREE char *copy = xstrdup(choices);
    char *rest = copy;
    for (*out = 0; rest; ++*out)
        if (!strcmp(strsep(&rest, "|"), word))
            return NULL;
    return error_usage("'%s' is not one of %s", word, choices);
}

static struct error *parse_columns(const char *text, unsigned *columns)
{
    static const char names[] = "time|elapsed|delta|duration|pid|tid|module|none";
    AUTO_FREE char *copy = xstrdup(text + (*text == '+'));
    if (*text != '+')
        *columns = 0;
    for (char *rest = copy; rest;) {
        unsigned index;
        TRY(parse_choice(strsep(&rest, ","), names, &index));
        if (1U << index <= COLUMN_MODULE)
            *columns |= 1U << index;
    }
    return NULL;
}

static struct error *parse_ids(const char *text, struct ids *ids)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy; rest;) {
        uint64_t id;
        TRY(quantity_count(strsep(&rest, ","), &id));
        if (!id || id > INT32_MAX)
            return error_usage("%lu is no process or thread ID", id);
        vec_push(ids, (int32_t)id);
    }
    return NULL;
}

/** As in uftrace, a number with no unit is a time stamp, which the TIME column shows. */
static struct error *parse_moment(const char *text, struct moment *out)
{
    *out =
        (struct moment){.given = *text != '\0', .is_absolute = !text[strspn(text, "0123456789.")]};
    AUTO_FREE char *time = xasprintf("%s%s", text, out->is_absolute ? "s" : "");
    return out->given ? quantity_time(time, &out->time) : NULL;
}

static struct error *parse_range(const char *text, struct query *query)
{
    AUTO_FREE char *from = xstrdup(text);
    char *to = strchr(from, '~');
    if (!to)
        return error_usage("a range has a '~' in it, as in 1s~2s, 1s~ or ~500ms");
    *to++ = '\0';
    TRY(parse_moment(from, &query->from));
    return parse_moment(to, &query->to);
}

static struct error *parse_positive(const char *text, uint64_t most, uint64_t *out)
{
    TRY(quantity_count(text, out));
    return *out && *out <= most ? NULL : error_usage("it must be from 1 to %lu", most);
}

static struct error *apply_choice(struct parsing *parsing, const struct read_entry *entry,
                                  const char *value)
{
    struct read_options *options = parsing->options;
    unsigned index;
    if (entry->code == READ_COLOR) /* uftrace's words */
        value = !strcmp(value, "yes") ? "always" : !strcmp(value, "no") ? "never" : value;
    TRY(parse_choice(value, entry->value, &index));
    if (entry->code == READ_COLOR)
        options->colour = index;
    else if (entry->code == READ_MATCH)
        parsing->style = index;
    else if (options->reader == READER_REPORT)
        options->report.format = index;
    else
        options->exporter = exporter_named(value);
    return NULL;
}

static bool *flag_of(struct read_options *options, int code)
{
    const struct {
        int code;
        bool *flag;
    } flags[] = {
        {'h', &options->help},
        {READ_ALL, &options->query.whole_series},
        {READ_NO_PAGER, &options->no_pager},
        {READ_BY_THREAD, &options->by_thread},
        {READ_FOLLOW, &options->query.follow},
        {READ_SRCLINE, &options->view.source_positions},
        {READ_NO_ARGS, &options->view.no_values},
        {READ_HISTOGRAM, &options->report.histogram},
        {READ_JSON, &options->json},
        {READ_LIST, &options->list},
    };
    for (size_t i = 0; i < COUNT(flags); i++)
        if (flags[i].code == code)
            return flags[i].flag;
    return NULL;
}

/** A session knows an item without its format and place, which the user may well type again. */
static void set_grouping_key(struct read_options *options, const char *text)
{
    size_t end = 0;
    AUTO(item) struct item *item = NULL;
    AUTO(error) struct error *err = item_parse(text, &end, &item);
    free(options->grouping_key);
    options->grouping_key = xstrdup(err || text[end] ? text : item->key);
    options->report.grouping.key = options->grouping_key;
}

static struct error *apply(struct parsing *parsing, const struct read_entry *entry,
                           const char *value)
{
    struct read_options *options = parsing->options;
    bool *flag = flag_of(options, entry->code);
    if (flag)
        *flag = true;
    switch (entry->code) {
    case 'f':
        return parse_columns(value, &options->view.columns);
    case 's':
        return report_parse_keys(value, &options->report);
    case 'n':
        return parse_positive(value, UINT32_MAX, &options->report.limit);
    case READ_SLOWEST:
        return parse_positive(value, MAX_SLOWEST, &options->slowest);
    case 'r':
        return parse_range(value, &options->query);
    case READ_PID:
        return parse_ids(value, &options->query.pids);
    case READ_TID:
        return parse_ids(value, &options->query.tids);
    case READ_COLOR:
    case READ_FORMAT:
    case READ_MATCH:
        return apply_choice(parsing, entry, value);
    case 'o':
        options->output = strcmp(value, "-") != 0 ? value : NULL;
        break;
    case 'd':
        parsing->data = value;
        break;
    case READ_BY:
        set_grouping_key(options, value);
        break;
    case READ_DIFF:
        options->diff = value;
        break;
    case READ_FUNCTION:
    case READ_CALLERS:
        parsing->subject = value;
        break;
    default:
        break;
    }
    return NULL;
}

static void pass_on(struct parsing *parsing, const struct read_entry *entry, const char *value)
{
    bool has_letter = entry->code < READ_ALL;
    vec_push(&parsing->filters,
             has_letter ? xasprintf("-%c", entry->code) : xasprintf("--%s", entry->name));
    if (value)
        vec_push(&parsing->filters, xstrdup(value));
}

static struct error *refuse(enum reader reader, int code, const char *word)
{
    const char *command = reader_name(reader);
    if (code == ':')
        return error_usage("%s needs a value; see 'ptracer %s --help'", word, command);
    if (strncmp(word, "--", 2) != 0 || (optopt && optopt < READ_ALL && !strchr(word, '=')))
        return error_usage("%s has no option -%c; see 'ptracer %s --help'", command, optopt,
                           command);
    AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));
    if (optopt)
        return error_usage("--%s takes no value", name);
    if (reader == READER_EXPORT && exporter_named(name))
        return error_usage("export has no option --%s; write --format=%s", name, name);
    struct nearest nearest = {.word = name};
    for (const struct read_entry *entry = read_table; entry->help; entry++)
        if (entry->name && entry->readers & reader)
            nearest_offer(&nearest, entry->name);
    if (nearest.best)
        return error_usage("%s has no option --%s; did you mean --%s?", command, name,
                           nearest.best);
    return error_usage("%s has no option --%s; see 'ptracer %s --help'", command, name, command);
}

static struct error *take_options(struct parsing *parsing, int argc, char **argv)
{
    enum reader reader = parsing->options->reader;
    VEC(struct option) longs = {0};
    SCOPED(buffer) struct buffer letters = {0};
    SCOPED(map) struct map entries = {0};
    buffer_add_text(&letters, "-:");
    for (const struct read_entry *entry = read_table; entry->help; entry++) {
        if (!entry->name || !(entry->readers & reader))
            continue;
        vec_push(&longs, (struct option){entry->name, entry->value != NULL, NULL, entry->code});
        map_put(&entries, entry->code, (void *)entry);
        if (entry->code < READ_ALL)
            buffer_printf(&letters, "%c%s", entry->code, entry->value ? ":" : "");
    }
    vec_push(&longs, (struct option){0});

    struct error *err = NULL;
    optind = 0;
    for (int code; !err && (code = getopt_long(argc, argv, buffer_text(&letters), longs.items,
                                               NULL)) != -1;) {
        const struct read_entry *entry = map_get(&entries, code);
        if (code == 1)
            vec_push(&parsing->options->sessions, optarg);
        else if (!entry)
            err = refuse(reader, code, argv[optind - 1]);
        else
            err = error_wrap(apply(parsing, entry, optarg ?: ""), "--%s", entry->name);
        if (entry && entry->is_filter)
            pass_on(parsing, entry, entry->value ? optarg : NULL);
    }
    while (!err && optind < argc)
        vec_push(&parsing->options->sessions, argv[optind++]);
    vec_free(&longs);
    return err;
}

static struct error *check_conflicts(const struct read_options *options)
{
    const struct report_options *report = &options->report;
    if ((options->diff != NULL) + (options->slowest != 0) + report->histogram > 1)
        return error_usage("choose one of --diff, --slowest and --histogram");
    if (options->slowest &&
        (options->by_thread || report->grouping.key || report->key_count || report->limit))
        return error_usage(
            "--slowest lists single calls, so --by, --by-thread, -s and -n do not apply");
    if (options->query.follow && options->by_thread)
        return error_usage("--follow cannot keep threads apart; pick one with --tid");
    if (options->query.follow && options->sessions.len > 1)
        return error_usage("--follow takes one session or base");
    if (options->exporter->makes_directory && !options->output)
        return error_usage("--format=%s makes a directory; name it with -o",
                           options->exporter->name);
    return NULL;
}

static struct error *finish(struct parsing *parsing)
{
    struct read_options *options = parsing->options;
    if (!options->sessions.len)
        vec_push(&options->sessions, (char *)(parsing->data ?: "ptracer.data"));
    TRY(check_conflicts(options));
    if (parsing->subject) {
        TRY(rules_parse(RULE_TRACE, parsing->subject, parsing->style, &options->subject));
        if (options->subject.len != 1)
            return error_usage("'%s' must be one pattern; 'a|b' matches two names",
                               parsing->subject);
        options->report.grouping.only = &options->subject.items[0]->pattern;
    }
    options->query.looks_up_names = parsing->subject || options->report.grouping.key;
    options->report.grouping.by_thread = options->by_thread;
    if (options->slowest)
        options->report.limit = options->slowest;

    /* A command to run must have a program, which nothing here looks at. */
    vec_push(&parsing->filters, xstrdup("true"));
    vec_push(&parsing->filters, NULL);
    TRY(command_parse(SOURCE_RUN, parsing->filters.items, &options->filters));
    options->filters->program = NULL;
    options->query.filters = options->filters;
    return NULL;
}

struct error *read_options_parse(enum reader reader, int argc, char **argv,
                                 struct read_options *out)
{
    *out =
        (struct read_options){reader, .view.columns = COLUMNS_DEFAULT, .exporter = &json_exporter};
    struct parsing parsing = {.options = out};
    struct error *err = take_options(&parsing, argc, argv);
    if (!err && !out->help)
        err = finish(&parsing);
    words_free(&parsing.filters);
    return err;
}

void read_options_free(struct read_options *options)
{
    vec_free(&options->sessions);
    vec_free(&options->query.pids);
    vec_free(&options->query.tids);
    rules_free(&options->subject);
    free(options->grouping_key);
    if (options->filters)
        command_free(options->filters);
}

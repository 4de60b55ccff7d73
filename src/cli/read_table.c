#include "cli/read_table.h"

enum {
    REPLAY = READER_REPLAY,
    REPORT = READER_REPORT,
    GRAPH = READER_GRAPH,
    INFO = READER_INFO,
    EXPORT = READER_EXPORT,
    PAGED = REPLAY | REPORT | GRAPH | INFO,
    FILTERED = REPLAY | REPORT | GRAPH | EXPORT,
    EVERY = FILTERED | INFO,
};

/* clang-format off */
const struct read_entry read_table[] = {
    {0, NULL, NULL, "Options", EVERY, false},
    {'f', "output-fields", "FIELD,...", "columns; +FIELD adds to duration,tid", REPLAY, false},
    {READ_SRCLINE, "srcline", NULL, "show where each function is declared", REPLAY, false},
    {READ_NO_ARGS, "no-args", NULL, "leave the values out", REPLAY, false},
    {READ_BY_THREAD, "by-thread", NULL, "keep the threads apart", REPLAY | REPORT, false},
    {READ_FOLLOW, "follow", NULL, "go on as the session is written", REPLAY, false},
    {READ_COLOR, "color", "auto|always|never", "when to use colour", REPLAY, false},
    {'s', "sort", "KEY,...", "the order of the rows (total)", REPORT, false},
    {'n', "top", "N", "only the first N rows", REPORT, false},
    {READ_FUNCTION, "function", "PATTERN", "only the rows of these functions", REPORT, false},
    {READ_BY, "by", "ITEM", "a row for each value of an item, or retval", REPORT, false},
    {READ_HISTOGRAM, "histogram", NULL, "how the durations are spread", REPORT, false},
    {READ_SLOWEST, "slowest", "N", "the N longest calls, with their values", REPORT, false},
    {READ_DIFF, "diff", "SESSION", "what changed since that earlier one", REPORT, false},
    {READ_FORMAT, "format", "text|csv|json", "how the table is written", REPORT, false},
    {READ_CALLERS, "callers", "PATTERN", "the paths that lead to these functions", GRAPH, false},
    {READ_JSON, "json", NULL, "write JSON", INFO, false},
    {READ_LIST, "list", NULL, "list the sessions of a base", INFO, false},
    {READ_FORMAT, "format", "json|chrome|ctf|folded|flamegraph|graphviz", "", EXPORT, false},
    {'o', "output", "FILE", "write here; FILE.gz is compressed", EVERY, false},
    {'d', "data", "SESSION", "the session, if no other is named", EVERY, false},
    {READ_ALL, "all", NULL, "a BASE means all of its sessions, merged", FILTERED, false},
    {READ_NO_PAGER, "no-pager", NULL, "do not use a pager on a terminal", PAGED, false},
    {'h', "help", NULL, "show this", EVERY, false},

    {0, NULL, NULL, "Filters (PATTERN is a name or a regex, and perhaps @MODULE)", FILTERED, false},
    {'r', "time-range", "[FROM]~[TO]", "only this time, such as 1.5s~2s", FILTERED, false},
    {READ_PID, "pid", "PID,...", "only these processes", FILTERED, false},
    {READ_TID, "tid", "TID,...", "only these threads", FILTERED, false},
    {'P', "patch", "PATTERN", "only these functions", FILTERED, true},
    {'U', "unpatch", "PATTERN", "not these functions", FILTERED, true},
    {'F', "filter", "PATTERN", "only these and what they call", FILTERED, true},
    {'N', "notrace", "PATTERN", "neither these nor what they call", FILTERED, true},
    {'C', "caller-filter", "PATTERN", "only the paths that lead to these", FILTERED, true},
    {'H', "hide", "PATTERN", "not these, but still what they call", FILTERED, true},
    {'D', "depth", "N", "only calls up to N deep", FILTERED, true},
    {'t', "time-filter", "TIME", "only calls that take this long, such as 5ms", FILTERED, true},
    {'Z', "size-filter", "SIZE", "only functions with this much code", FILTERED, true},
    {'L', "loc-filter", "FILE[@hide]", "only functions from this source, or none", FILTERED, true},
    {'T', "trigger", "PATTERN@ACTION,...", "act on a call, as in f@if:retval<0,filter", FILTERED, true},
    {READ_START_PAUSED, "no-trace-from-start", NULL, "nothing before a trace_on trigger", FILTERED, true},
    {READ_MATCH, "match", "regex|glob|simple", "how patterns match", FILTERED, true},
    {READ_OPT_FILE, "opt-file", "FILE", "take filters from a recording's option file", FILTERED, true},
    {0},
};
/* clang-format on */

struct page {
    const char *name, *about, *details, *examples;
};

static const struct page pages[] = {
    {"replay", "Shows every call as an indented tree, with its values and duration.\n",
     "FIELD is time, elapsed, delta, duration, pid, tid, module or none.\n",
     "  ptracer replay -F handle -D 2                handle and its direct callees\n"
     "  ptracer replay -t 1ms -f +elapsed            the slow calls, and when\n"
     "  ptracer replay -T 'open@if:retval<0,filter'  only the calls that failed\n"
     "  ptracer replay --follow                      while it is being recorded\n"},
    {"report", "Sums the calls of each function: their number, their time and its spread.\n",
     "KEY is total, self, calls, mean, min, max, p50, p90, p99 or name.\n",
     "  ptracer report -s self -n 10                   where the time goes\n"
     "  ptracer report --function open --by path       by an argument\n"
     "  ptracer report --function handle --slowest 5   the worst calls\n"},
    {"graph", "Shows the call tree, with the calls of each path summed.\n", "",
     "  ptracer graph -D 4              the top of the tree\n"
     "  ptracer graph -F parse          the tree under parse\n"
     "  ptracer graph --callers malloc  who calls malloc\n"},
    {"info", "Describes a session: its command, host, specs, threads, modules and losses.\n", "",
     "  ptracer info                 the newest session\n"
     "  ptracer info --list          ptracer.data.1, ptracer.data.2, ...\n"
     "  ptracer info --json t.3\n"},
    {"export", "Writes a trace for another tool.\n",
     "\nFormats:\n"
     "  json        one event a line; the default\n"
     "  chrome      the Trace Event format, for Chromium's performance panel\n"
     "  ctf         a directory, named by -o, for babeltrace2\n"
     "  folded      one line for each stack, with its self time in nanoseconds\n"
     "  flamegraph  an SVG file with zoom and search, for a browser\n"
     "  graphviz    who calls whom, for dot\n",
     "  ptracer export --format=chrome -o trace.json.gz\n"
     "  ptracer export --format=flamegraph --all -o flames.svg\n"
     "  ptracer export --format=graphviz -t 1ms | dot -Tsvg > calls.svg\n"},
};

static const struct page *page_of(enum reader reader)
{
    return &pages[__builtin_ctz(reader)];
}

const char *reader_name(enum reader reader)
{
    return page_of(reader)->name;
}

static void put_entry(struct buffer *out, const struct read_entry *entry)
{
    SCOPED(buffer) struct buffer names = {0};
    if (entry->code < READ_ALL)
        buffer_printf(&names, "-%c, ", entry->code);
    buffer_printf(&names, "--%s%s%s", entry->name, entry->value ? "=" : "", entry->value ?: "");
    buffer_printf(out, " %-*s%s\n", *entry->help ? 34 : 0, buffer_text(&names), entry->help);
}

void read_options_print_help(enum reader reader, struct buffer *out)
{
    const struct page *page = page_of(reader);
    buffer_printf(
        out,
        "Usage: ptracer %s [OPTIONS] [SESSION...]\n\n%s"
        "A SESSION is a directory, or a BASE for its newest one (default: ptracer.data).\n%s",
        page->name, page->about,
        reader == READER_INFO ? "" : "Several sessions make one timeline.\n");
    for (const struct read_entry *entry = read_table; entry->help; entry++) {
        if (!(entry->readers & reader))
            continue;
        if (entry->name)
            put_entry(out, entry);
        else
            buffer_printf(out, "\n%s:\n", entry->help);
        if (entry->code == 'h')
            buffer_printf(out, "%s", page->details);
    }
    buffer_printf(out, "\nExamples:\n%s\nSee also: man ptracer-read\n", page->examples);
}

#include "cli/read.h"

#include "analysis/graph.h"
#include "analysis/info.h"
#include "analysis/replay.h"
#include "base/say.h"
#include "cli/read_options.h"
#include "cli/read_pager.h"
#include "formats/store/names.h"

static _Atomic bool interrupted;

/** One run of a reader. */
struct job {
    struct read_options options;
    VEC(struct reading *) readings;
    struct output output;
    struct pager pager;
};

static struct error *add_reading(struct job *job, char *const *names, size_t count)
{
    struct reading *reading = NULL;
    TRY(reading_open(&job->options.query, names, count, &reading));
    vec_push(&job->readings, reading);
    return NULL;
}

/** What the user names need only be in one of the two. The earlier reading comes second. */
static struct error *open_diff(struct job *job)
{
    struct read_options *options = &job->options;
    struct words *names = &options->sessions;
    AUTO(reading) struct reading *both = NULL;
    vec_push(names, (char *)options->diff);
    TRY(reading_open(&options->query, names->items, names->len, &both));
    TRY(totals_check(both, &options->report.grouping));
    options->query.is_lenient = true;
    TRY(add_reading(job, names->items, names->len - 1));
    return add_reading(job, &vec_last(names), 1);
}

static struct error *open_readings(struct job *job)
{
    const struct read_options *options = &job->options;
    if (options->help || options->list)
        return NULL;
    if (options->diff)
        return open_diff(job);
    if (options->reader == READER_INFO) {
        vec_foreach(name, &options->sessions)
            TRY(add_reading(job, name, 1));
        return NULL;
    }
    TRY(add_reading(job, options->sessions.items, options->sessions.len));
    return totals_check(job->readings.items[0], &options->report.grouping);
}

static struct error *open_output(struct job *job)
{
    struct read_options *options = &job->options;
    bool to_file = options->output && !options->help && !options->exporter->makes_directory;
    options->view.colour = options->colour == COLOUR_AUTO
                               ? !to_file && view_wants_colour(STDOUT_FILENO)
                               : options->colour == COLOUR_ALWAYS;
    if (to_file) {
        if (path_is_in_session(options->output))
            return error_usage("%s is part of a session, which is never overwritten",
                               options->output);
        return output_to_file(&job->output, options->output);
    }
    bool wants_pager = options->reader != READER_EXPORT && !options->no_pager && !options->help &&
                       !options->query.follow && isatty(STDOUT_FILENO);
    output_to_fd(&job->output,
                 wants_pager && pager_start(&job->pager) ? job->pager.fd : STDOUT_FILENO);
    return NULL;
}

static struct error *export(const struct read_options *options, struct reading *reading,
                            struct output *output)
{
    const struct exporter *exporter = options->exporter;
    struct export_job job = {output, options->output, reading->sources.items, reading->sources.len};
    struct consumer consumer = {exporter->needs, .take = exporter->take};
    TRY(exporter->begin(&job, &consumer.context));
    reading_scan(reading, &consumer, output);
    return exporter->end(consumer.context);
}

static struct error *describe(struct job *job)
{
    const struct read_options *options = &job->options;
    if (options->list)
        return info_list(options->sessions.items, options->sessions.len, options->json,
                         &job->output);
    vec_foreach(reading, &job->readings) {
        if (reading != job->readings.items && !options->json)
            buffer_add_byte(&job->output.text, '\n');
        info_write(*reading, options->json, &job->output);
    }
    return NULL;
}

static struct error *answer(struct job *job)
{
    const struct read_options *options = &job->options;
    struct output *output = &job->output;
    if (options->help) {
        read_options_print_help(options->reader, &output->text);
        return NULL;
    }
    if (options->reader == READER_INFO)
        return describe(job);
    struct reading *reading = job->readings.items[0];
    if (options->reader == READER_REPLAY)
        return replay_write(reading, options->view, options->by_thread, output);
    if (options->reader == READER_EXPORT)
        return export(options, reading, output);
    const struct report_options *report = &options->report;
    if (options->reader == READER_GRAPH && report->grouping.only)
        graph_write_callers(reading, report->grouping.only, output);
    else if (options->reader == READER_GRAPH)
        graph_write(reading, output);
    else if (options->diff)
        report_write_diff(job->readings.items[1], reading, report, output);
    else if (options->slowest)
        report_write_slowest(reading, report, output);
    else
        report_write(reading, report, output);
    return NULL;
}

static struct error *run(struct job *job)
{
    TRY(open_readings(job));
    TRY(open_output(job));
    struct error *err = answer(job);
    err = error_first(err, output_close(&job->output));
    bool was_left = job->output.is_over && !job->pager.pid;
    pager_finish(&job->pager);
    if (!err && interrupted && !job->options.query.follow)
        return error_new("interrupted; the output is not whole");
    if (!err && !was_left && job->options.reader != READER_INFO)
        vec_foreach(reading, &job->readings)
            reading_warn(*reading);
    return err;
}

static int read_main(enum reader reader, int argc, char **argv)
{
    /* A closed pipe or a file past its limit must end this command, and not a REPL that runs it. */
    sigset_t of_writes, before;
    sigemptyset(&of_writes);
    sigaddset(&of_writes, SIGPIPE);
    sigaddset(&of_writes, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &of_writes, &before);
    interrupted = false;

    struct job job = {0};
    struct error *err = read_options_parse(reader, argc, argv, &job.options);
    job.options.query.interrupted = &interrupted;
    err = err ?: run(&job);
    int status = status_of_error(err);
    vec_foreach(reading, &job.readings)
        reading_free(*reading);
    vec_free(&job.readings);
    read_options_free(&job.options);

    while (sigtimedwait(&of_writes, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

int replay_main(int argc, char **argv)
{
    return read_main(READER_REPLAY, argc, argv);
}

int report_main(int argc, char **argv)
{
    return read_main(READER_REPORT, argc, argv);
}

int graph_main(int argc, char **argv)
{
    return read_main(READER_GRAPH, argc, argv);
}

int info_main(int argc, char **argv)
{
    return read_main(READER_INFO, argc, argv);
}

int export_main(int argc, char **argv)
{
    return read_main(READER_EXPORT, argc, argv);
}

void read_interrupt(void)
{
    interrupted = true;
}

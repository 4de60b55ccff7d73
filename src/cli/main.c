#include "base/near.h"
#include "base/say.h"
#include "cli/attach.h"
#include "cli/list.h"
#include "cli/read.h"
#include "cli/run.h"
#include "control/options.h"

static int trace_main(enum command_source source, char *const options[])
{
    AUTO(command) struct command *command = NULL;
    struct error *err = command_parse(source, options, &command);
    if (err)
        return status_of_error(err);
    if (command->help)
        options_print_help(source, command->help_all, stdout);
    else if (command->version)
        puts(PACKAGE_STRING);
    else
        return source == SOURCE_RUN ? run_command(command) : attach_command(command);
    return fflush(stdout) ? status_of_error(error_errno("cannot write to standard output")) : 0;
}

static int run_main(int argc, char **argv)
{
    (void)argc;
    return trace_main(SOURCE_RUN, argv + 1);
}

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"run", run_main},     {"list", list_main}, {"replay", replay_main}, {"report", report_main},
    {"graph", graph_main}, {"info", info_main}, {"export", export_main},
};

/* What people type who know uftrace, or a debugger. */
static const struct {
    const char *word, *ours;
} habits[] = {
    {"record", "ptracer run -q PROGRAM"},  {"live", "ptracer run PROGRAM"},
    {"trace", "ptracer run PROGRAM"},      {"dump", "ptracer export"},
    {"attach", "ptracer -p PID"},          {"detach", "ptracer -p PID --detach"},
    {"status", "ptracer -p PID --status"},
};

static struct error *unknown_command(const char *word)
{
    if (*word && !word[strspn(word, "0123456789,")])
        return error_usage("no command '%s'; 'ptracer -p %s' attaches to a process", word, word);
    for (size_t i = 0; i < COUNT(habits); i++)
        if (strcmp(word, habits[i].word) == 0)
            return error_usage("no command '%s'; that is '%s' here", word, habits[i].ours);
    struct nearest nearest = {.word = word};
    for (size_t i = 0; i < COUNT(commands); i++)
        nearest_offer(&nearest, commands[i].name);
    if (nearest.best)
        return error_usage("no command '%s'; did you mean '%s'?", word, nearest.best);
    return error_usage("no command '%s'; 'ptracer run %s' traces a program, and --help shows more",
                       word, word);
}

static int command_main(int argc, char **argv)
{
    if (argv[0][0] == '-')
        return trace_main(SOURCE_ATTACH, argv);
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].main(argc, argv);
    return status_of_error(unknown_command(argv[0]));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        options_print_help(SOURCE_ATTACH, false, stderr);
        return 2;
    }
    if (strcmp(argv[1], "help") != 0)
        return command_main(argc - 1, argv + 1);
    if (argc == 2)
        return command_main(1, (char *[]){"--help", NULL});
    return command_main(2, (char *[]){argv[2], "--help", NULL});
}

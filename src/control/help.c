#include "control/table.h"

static const char whole_head[] =
    "Usage: ptracer run [OPTIONS] [--] PROGRAM [ARG...]  launch and trace\n"
    "       ptracer -p PID [OPTIONS]                     attach, or command a tracer\n"
    "       ptracer list (FILE | -p PID) [PATTERN]       show what can be traced\n"
    "       ptracer replay|report|graph|info|export [OPTIONS] [SESSION]\n"
    "\n"
    "Traces the function calls of an unmodified program, with values and times.\n";

static const char whole_tail[] =
    "\n"
    "Examples:\n"
    "  ptracer run -a ./prog                       every function, with its values\n"
    "  ptracer -p 4242 -A parse@arg1 --background  attach, and return once armed\n"
    "  ptracer -p 4242 -R parse                    record more, in the same session\n"
    "  ptracer -p 4242 --session=rotate            finish ptracer.data.1, and go on\n"
    "  ptracer replay ptracer.data.1               read it while the target runs\n"
    "  ptracer -p 4242 --detach\n"
    "\n"
    "See also: ptracer COMMAND --help, man ptracer, man ptracer-spec\n";

static const char run_head[] =
    "Usage: ptracer run [OPTIONS] [--] PROGRAM [ARG...]\n"
    "\n"
    "Launches a program and traces it and its children. If no option selects any,\n"
    "the executable's functions and its library calls are traced.\n";

static const char run_tail[] = "\n"
                               "Examples:\n"
                               "  ptracer run ls /\n"
                               "  ptracer run -a -D 3 ./prog\n"
                               "  ptracer run -A getenv@arg1/s -R getenv@retval/s date\n"
                               "  ptracer run -T 'malloc@if:arg1 > 4096,backtrace' ls /\n"
                               "\n"
                               "See also: man ptracer, man ptracer-spec\n";

static void option_print(const struct option_entry *option, FILE *out)
{
    SCOPED(buffer) struct buffer names = {0};
    if (option->letter)
        buffer_printf(&names, "-%c, ", option->letter);
    buffer_printf(&names, "--%s", option->name);
    if (option->value)
        buffer_printf(&names, "=%s", option->value);
    fprintf(out, " %-33s %s\n", buffer_text(&names), option->help);
}

static void describe_all(unsigned sources, FILE *out)
{
    for (const struct option_entry *option = option_table(); option->help; option++) {
        if (!option->name)
            fprintf(out, "\n%s:\n", option->help);
        else if (option->sources & sources)
            option_print(option, out);
    }
}

static void describe_common(unsigned sources, FILE *out)
{
    fputs("\nCommon options (PATTERN is a name or a regex, and perhaps @MODULE):\n", out);
    option_foreach(option) {
        if (option->sources & sources && option->traits & TRAIT_COMMON)
            option_print(option, out);
    }
}

static void name_others(unsigned sources, FILE *out)
{
    enum {
        WIDTH = 80
    };
    size_t column = WIDTH;
    fputs("\nOther options:", out);
    option_foreach(option) {
        if (!(option->sources & sources) || option->traits & TRAIT_COMMON)
            continue;
        AUTO_FREE char *names = option->letter
                                    ? xasprintf(" -%c/--%s", option->letter, option->name)
                                    : xasprintf(" --%s", option->name);
        column += strlen(names);
        if (column > WIDTH) {
            fputc('\n', out);
            column = strlen(names);
        }
        fputs(names, out);
    }
    fputc('\n', out);
}

void options_print_help(enum command_source source, bool all, FILE *out)
{
    unsigned sources = source == SOURCE_RUN ? SOURCE_RUN : SOURCE_RUN | SOURCE_ATTACH;
    fputs(source == SOURCE_RUN ? run_head : whole_head, out);
    if (all) {
        describe_all(sources, out);
    } else {
        describe_common(sources, out);
        name_others(sources, out);
    }
    fputs(source == SOURCE_RUN ? run_tail : whole_tail, out);
}

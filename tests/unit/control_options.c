/* Command lines, files of options, and their way through a message. */
#include "base/file.h"
#include "base/near.h"
#include "check.h"
#include "control/message.h"
#include "control/options.h"
#include "control/words.h"
#include "spec/pattern.h"

#include <sys/mman.h>

static struct command *command;

/* Leaves the result in `command`. */
static struct error *parse(enum command_source source, const char *line)
{
    static struct words argv;
    if (command)
        command_free(TAKE(command));
    words_free(&argv);
    CHECK_OK(words_split(line, &argv));
    vec_push(&argv, NULL);
    return command_parse(source, argv.items, &command);
}

static struct error *parse_file(struct bytes text)
{
    AUTO_FD int fd = memfd_create("options", 0);
    CHECK_OK(file_write(fd, text));
    AUTO_FD int known = dup2(fd, 99);
    return parse(SOURCE_RUN, "-P first --opt-file /dev/fd/99 -P last prog");
}

TEST(spellings)
{
    CHECK_OK(parse(SOURCE_RUN, "-qaD3 --time-filter 1us --count=2 --session=end ls -l"));
    CHECK(command->quiet && command->auto_args && command->session == SESSION_STOP);
    CHECK(command->depth.value == 3 && command->least_duration.value == 1000);
    CHECK_STR(command->program[1], "-l");
    CHECK_STR(command->spec_text, "-a -D 3 -t 1us");
    CHECK_OK(
        parse(SOURCE_RUN, "--engine=jump --scheme=lockless --demangle=no --format=json -- -x"));
    CHECK(command->engine == CHOOSE_JUMP && command->scheme == CHOOSE_LOCKLESS);
    CHECK(command->demangle == CHOOSE_MANGLED_NAMES && command->format == CHOOSE_JSON);
    CHECK_STR(command->program[0], "-x");
    CHECK(!command_has_specs(command));
    CHECK_OK(parse(SOURCE_ATTACH, "-p 1,2 -p '3 2' -L 'a.c;b.c@hide'"));
    CHECK(command->pids.len == 3 && command->locations.items[1].hides);
}

TEST(match_applies_wherever_it_stands)
{
    CHECK_OK(parse(SOURCE_RUN, "-P '*_open' --match=glob prog"));
    CHECK(pattern_fits(&command->rules.items[0]->pattern, "db_open"));
    CHECK_STR(command->spec_text, "-P '*_open' --match=glob");
}

TEST(mistakes)
{
    CHECK_ERROR(parse(SOURCE_RUN, "--durration=1s ls"), "did you mean --duration?");
    CHECK_ERROR(parse(SOURCE_RUN, "-y ls"), "unknown option -y; see ptracer --help");
    CHECK_ERROR(parse(SOURCE_RUN, "-qe malloc ls"), "unknown option -e; -P NAME@plt");
    CHECK_ERROR(parse(SOURCE_RUN, "--disable ls"), "--no-trace-from-start");
    CHECK_ERROR(parse(SOURCE_RUN, "-o . ls"), "-o: '.' is only a directory");
    CHECK_ERROR(parse(SOURCE_RUN, "-d /tmp/../ ls"), "add a name");
    CHECK_ERROR(parse(SOURCE_RUN, "--debug-dir=/dev/null ls"), "give the directory");
    CHECK_ERROR(parse(SOURCE_RUN, "--debug-dir=/dev/null/x ls"), "cannot look in /dev/null/x");
    CHECK_ERROR(parse(SOURCE_RUN, "-D"), "-D needs a value");
    CHECK_ERROR(parse(SOURCE_RUN, "--quiet=1 ls"), "takes no value");
    CHECK_ERROR(parse(SOURCE_RUN, "-D 4294967296 ls"), "-D: 4294967296 is over the limit");
    CHECK_ERROR(parse(SOURCE_RUN, "--trace=of ls"), "--trace: 'of' is not one of on|off");
    CHECK_ERROR(parse(SOURCE_RUN, "--detach ls"), "not for ptracer run");
    CHECK_ERROR(parse(SOURCE_RUN, "-o '' ls"), "the path is empty");
    CHECK_ERROR(parse(SOURCE_RUN, "--no-inject --engine=jump ls"), "choose one");
    CHECK_ERROR(parse(SOURCE_RUN, "-a"), "needs a program");
    CHECK_ERROR(parse(SOURCE_ATTACH, "-p ''"), "is the program running?");
    CHECK_ERROR(parse(SOURCE_ATTACH, "-p nginx"), "pidof");
    CHECK_ERROR(parse(SOURCE_ATTACH, "-p 1 2"), "with commas");
    CHECK_ERROR(parse(SOURCE_ATTACH, "-p 1 --json"), "goes with --status");
    CHECK_ERROR(parse(SOURCE_ATTACH, "-a run ls"), "comes before its options");
    CHECK_ERROR(parse(SOURCE_MESSAGE, "-p 1 --opt-file=/dev/null"), "cannot be given here");
    CHECK_ERROR(parse(SOURCE_MESSAGE, "-p 1 -o here"), "absolute path");
}

TEST(every_form_of_a_file_reads_alike)
{
    static const char *const files[] = {
        "-P a\\.b\n-T 'f@if:arg1 > 2'\n",
        "\xef\xbb\xbf-P a\\.b\r\n\r\n-T 'f@if:arg1 > 2'\r\n",
        "# it's a comment\r-P\ta\\.b # so is this\r\r  -T \\\r\n \"f@if:arg1 > 2\"",
        "--patch=a\\.b\\\n--trigger=f@if:arg1\\ >\\ 2",
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        CHECK_OK(parse_file(bytes_of_text(files[i])));
        CHECK_STR(command->spec_text, "-P first -P 'a\\.b' -T 'f@if:arg1 > 2' -P last");
    }
}

TEST(a_bad_file_names_the_line)
{
    CHECK_ERROR(parse_file(bytes_of_text("-a\r\n\r\n-t 5\r\n")), "/dev/fd/99:3: -t: '5' is not");
    CHECK_ERROR(parse_file(bytes_of_text("#\n--bogus")), "/dev/fd/99:2: unknown option");
    CHECK_ERROR(parse_file(bytes_of_text("\n-P 'f\n'")), "/dev/fd/99:2: a ' is never closed");
    CHECK_ERROR(parse_file(bytes_of_text("-T f@if:arg1 > 2")), ":1: '>' is not an option");
    CHECK_ERROR(parse_file(bytes_of_text("-P")), ":1: -P needs a value");
    CHECK_ERROR(parse_file(bytes_of("\xff\xfe-\0a\0", 6)), "save it as UTF-8");
    CHECK_ERROR(parse_file(bytes_of_text("--opt-file /dev/fd/99")), "only 8 deep");
    CHECK_ERROR(parse(SOURCE_RUN, "--opt-file /dev/zero ls"), "longer than the limit");
}

TEST(a_message_carries_the_command_with_absolute_paths)
{
    CHECK_EQ(chdir("/usr"), 0);
    CHECK_OK(parse(SOURCE_ATTACH, "-p 7 -o out --types /t.o -A 'f\xff@arg1' --trace=off"));
    CHECK_STR(command->base, "out");
    SCOPED(buffer) struct buffer line = {0};
    message_put_request(&line, &command->words);
    AUTO(command) struct command *sent = NULL;
    CHECK_OK(message_get_request(bytes_of(line.items, line.len - 1), &sent));
    CHECK_STR(sent->base, "/usr/out");
    CHECK_STR(sent->type_files.items[0], "/t.o");
    CHECK_STR(sent->spec_text, command->spec_text);
    CHECK(sent->pids.items[0] == 7 && sent->trace == TRACE_OFF);
}

TEST(a_quoted_word_reads_back)
{
    for (int round = 0; round < 5000; round++) {
        char word[8] = "";
        for (size_t i = check_below(sizeof word); i-- > 0;)
            word[i] = "a '\"\\#$\t"[check_below(8)];
        SCOPED(buffer) struct buffer quoted = {0};
        SCOPED(words) struct words words = {0};
        word_quote(&quoted, word);
        CHECK_OK(words_split(buffer_text(&quoted), &words));
        CHECK_EQ(words.len, 1);
        CHECK_STR(words.items[0], word);
    }
}

TEST(distances)
{
    CHECK_EQ(near_distance("kitten", "sitting", 9), 3);
    CHECK_EQ(near_distance("kitten", "sitting", 1), 2);
    CHECK_EQ(near_distance("Replay", "repaly", 1), 1);
    CHECK_EQ(near_distance("", "ab", 2), 2);
}

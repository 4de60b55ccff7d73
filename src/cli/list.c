/* The command line of `ptracer list`, and the files that it looks in. */
#include "cli/list.h"

#include "base/say.h"
#include "cli/listing.h"
#include "control/options.h"
#include "control/words.h"
#include "tracee/mapped_file.h"
#include "tracee/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>

static const char help[] =
    "Usage: ptracer list [OPTIONS] (FILE | -p PID) [PATTERN]\n"
    "\n"
    "Shows the functions that can be traced: address, size, prototype and source\n"
    "position. PATTERN is as for -P. A FILE that is not here is looked for in PATH.\n"
    "\n"
    "Options:\n"
    " -p, --pid=PID                     look in a process, without stopping it\n"
    " -L, --loc-filter=FILE[@hide]      only functions from this source, or none\n"
    " -Z, --size-filter=SIZE            only functions with this much code\n"
    " --names                           only names; read no debug information\n"
    " --match=regex|glob|simple         how patterns match\n"
    " --demangle=simple|full|no         how C++ and Rust names are shown\n"
    " --debug-dir=DIR                   also look here for separate debug files\n"
    " -h, --help                        show this\n"
    "\n"
    "Examples:\n"
    "  ptracer list ./prog                 all of a program's functions\n"
    "  ptracer list ls .@plt               the library calls that ls makes\n"
    "  ptracer list -p 4242 ^parse         by a regex, in a process's executable\n"
    "  ptracer list -p 4242 '^mem@libc'    in one of its libraries\n"
    "\n"
    "See also: man ptracer-spec\n";

enum {
    OPTION_NAMES = 256,
    OPTION_SHARED,
};

struct request {
    bool wants_help, names_only;
    const char *file;
    struct words words; /* for the parser that tracing uses */
    struct command *command;
    struct image_options options;
    struct listed_images images;
};

static void request_free(struct request *request)
{
    vec_foreach(listed, &request->images)
        image_free(listed->image);
    vec_free(&request->images);
    words_free(&request->words);
    if (request->command)
        command_free(request->command);
}

static void add_option(struct request *request, const char *option, const char *value)
{
    vec_push(&request->words, xstrdup(option));
    vec_push(&request->words, xstrdup(value));
}

static struct error *take_options(struct request *request, int argc, char **argv, bool *has_pid)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},
        {"loc-filter", required_argument, NULL, 'L'},
        {"size-filter", required_argument, NULL, 'Z'},
        {"names", no_argument, NULL, OPTION_NAMES},
        {"match", required_argument, NULL, OPTION_SHARED},
        {"demangle", required_argument, NULL, OPTION_SHARED},
        {"debug-dir", required_argument, NULL, OPTION_SHARED},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    optind = opterr = 0;
    for (int option, index;
         (option = getopt_long(argc, argv, ":p:L:Z:h", options, &index)) != -1;) {
        if (option == ':')
            return error_usage("%s needs a value", argv[optind - 1]);
        if (option == '?')
            return error_usage("list has no option %s; 'ptracer list --help' shows what it has",
                               argv[optind - 1]);
        request->wants_help |= option == 'h';
        request->names_only |= option == OPTION_NAMES;
        *has_pid |= option == 'p';
        AUTO_FREE char *name = option == OPTION_SHARED ? xasprintf("--%s", options[index].name)
                                                       : xasprintf("-%c", option);
        if (optarg)
            add_option(request, name, optarg);
    }
    return NULL;
}

static struct error *parse(struct request *request, int argc, char **argv)
{
    bool has_pid = false;
    TRY(take_options(request, argc, argv, &has_pid));
    if (request->wants_help)
        return NULL;
    if (!has_pid && optind == argc)
        return error_usage("list needs a FILE or -p PID");
    request->file = has_pid ? NULL : argv[optind++];
    if (optind < argc)
        add_option(request, "-P", argv[optind++]);
    if (optind < argc)
        return error_usage("list takes one pattern, and '%s' is a second; join them with ';'",
                           argv[optind]);
    if (request->file)
        add_option(request, "--", request->file);
    vec_push(&request->words, NULL);
    TRY(command_parse(has_pid ? SOURCE_ATTACH : SOURCE_RUN, request->words.items,
                      &request->command));
    request->options.debug_dirs.items = request->command->debug_dirs.items;
    request->options.debug_dirs.len = request->command->debug_dirs.len;
    return NULL;
}

static struct error *open_file(struct request *request)
{
    struct image *image = NULL;
    AUTO_FD int fd = open(request->file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0) {
        AUTO_FREE char *path = realpath(request->file, NULL);
        TRY(image_open(fd, path ?: request->file, "", &request->options, &image));
    } else {
        AUTO(error) struct error *err = error_errno("cannot open %s", request->file);
        if (!(image = image_open_among(getenv("PATH") ?: "", request->file, &request->options)))
            return TAKE(err);
    }
    vec_push(&request->images, (struct listed_image){image, true});
    return NULL;
}

static void open_mapping(struct request *request, const struct memory *memory,
                         const struct maps *maps, const struct mapping *mapping)
{
    vec_foreach(listed, &request->images)
        if (strcmp(image_path(listed->image), mapping->path) == 0)
            return;
    AUTO_FD int fd = mapped_file_open(memory, maps, mapping);
    if (fd < 0)
        fd = mapped_file_rebuild(memory, maps, mapping);
    AUTO_FREE char *root = mapped_file_root(memory->tid);
    struct listed_image listed = {.is_executable = mapped_file_is_executable(memory->tid, mapping)};
    struct error *err = image_open(fd, mapping->path, root, &request->options, &listed.image);
    if (!err)
        vec_insert(&request->images, listed.is_executable ? 0 : request->images.len, listed);
    else if (listed.is_executable)
        say_error(TAKE(err));
    error_free(err);
}

static struct error *open_process(struct request *request, pid_t pid)
{
    pid_t tid = procfs_live_thread(pid);
    if (tid <= 0)
        return error_new("no process %d", pid);
    struct memory memory;
    TRY(error_wrap(memory_open(tid, &memory), "cannot look into %d", pid));
    SCOPED(maps) struct maps maps = {0};
    struct error *err = maps_read(tid, &maps);
    vec_foreach(mapping, &maps.list)
        if (mapping->executable && mapping->inode)
            open_mapping(request, &memory, &maps, mapping);
    memory_close(&memory);
    return err || request->images.len ? err : error_new("%d has no code that can be traced", pid);
}

static struct error *list(struct request *request, int argc, char **argv)
{
    TRY(parse(request, argc, argv));
    if (!request->command) {
        fputs(help, stdout);
        return NULL;
    }
    if (request->file)
        TRY(open_file(request));
    vec_foreach(pid, &request->command->pids)
        TRY(open_process(request, *pid));
    return listing_print(&request->images, request->command, request->names_only, stdout);
}

int list_main(int argc, char **argv)
{
    SCOPED(request) struct request request = {0};
    struct error *err = list(&request, argc, argv);
    if (!err && fflush(stdout) && errno != EPIPE)
        err = error_errno("cannot write to standard output");
    return status_of_error(err);
}

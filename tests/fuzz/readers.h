/* Puts some bytes where a session's stream should be, and runs readers on it. */
#pragma once

#include "base/file.h"
#include "cli/read.h"
#include "formats/store/folder.h"
#include "fuzz.h"

#include <fcntl.h>

static char session[] = "/tmp/ptracer-fuzz-XXXXXX";

static void remove_session(void)
{
    error_free(folder_delete(session));
}

/** `choice` picks the reader. */
static inline void read_stream(const char *file, struct bytes stream, unsigned choice)
{
    static const struct {
        int (*main)(int argc, char **argv);
        const char *words[6];
    } commands[] = {
        {replay_main, {"--srcline", "-f", "+time,delta,module"}},
        {replay_main, {"--by-thread", "-t", "1us", "-D", "3"}},
        {replay_main, {"-T", ".@if:dur > 10 || a == 1,filter", "-r", "1us~"}},
        {report_main, {"--by-thread", "--format=csv"}},
        {report_main, {"--by", "retval", "--format=json"}},
        {report_main, {"--histogram"}},
        {report_main, {"--slowest", "3"}},
        {report_main, {"--diff", session}},
        {graph_main, {NULL}},
        {graph_main, {"--callers", "."}},
        {info_main, {NULL}},
        {export_main, {"--format=json"}},
        {export_main, {"--format=chrome"}},
        {export_main, {"--format=flamegraph"}},
        {export_main, {"--format=graphviz"}},
        {export_main, {"--format=ctf", "-o", "fuzzed-ctf"}},
    };
    if (strstr(session, "XXXXXX") && (!mkdtemp(session) || atexit(remove_session) != 0))
        abort();
    AUTO_FREE char *path = xasprintf("%s/%s", session, file);
    unlink(path);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT, 0600);
    if (file_write(fd, stream))
        abort();

    const char *argv[10] = {"reader", session};
    int argc = 2;
    for (const char *const *word = commands[choice % COUNT(commands)].words; *word; word++)
        argv[argc++] = *word;
    commands[choice % COUNT(commands)].main(argc, (char **)argv);
}

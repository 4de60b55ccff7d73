#include "cli/read_pager.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/read.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

/* A pager that is not installed must not swallow the text, so cat stands in. */
static const char launcher[] = "trap : INT\n"
                               "export LESS=\"${LESS-FRX}\"\n"
                               "[ \"$1\" != less ] || command -v less >/dev/null || exec cat\n"
                               "eval \"$1\"\n"
                               "[ $? != 127 ] || exec cat";

static void on_interrupt(int number UNUSED)
{
    read_interrupt();
}

static int spawn(const char *command, int input, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const char *argv[] = {"sh", "-c", launcher, "sh", command, NULL};
    int failure = posix_spawn(pid, "/bin/sh", &actions, &attributes, (char **)argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

bool pager_start(struct pager *pager)
{
    const char *command = getenv("PTRACER_PAGER") ?: getenv("PAGER") ?: "less";
    int ends[2];
    if (!*command || !strcmp(command, "cat") || text_terminal_is_dumb() ||
        pipe2(ends, O_CLOEXEC) != 0)
        return false;
    int failure = spawn(command, ends[0], &pager->pid);
    close(ends[0]);
    if (failure) {
        close(ends[1]);
        pager->pid = 0;
        return false;
    }
    pager->fd = ends[1];
    /* Dying of Ctrl-C would leave the pager and the shell to fight over the terminal. */
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART},
              &pager->on_interrupt);
    return true;
}

void pager_finish(struct pager *pager)
{
    if (!pager->pid)
        return;
    close(pager->fd);
    while (waitpid(pager->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    sigaction(SIGINT, &pager->on_interrupt, NULL);
    pager->pid = 0;
}

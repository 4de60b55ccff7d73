#include "tracee/launch.h"

#include "base/say.h"
#include "tracee/stop.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

struct launch {
    pid_t pid;
    int go_fd;  /* -1 once the child is let go */
    int status; /* -1 until it is known */
};

static _Noreturn void run_child(char *const argv[], int go_fd)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(go_fd, &go, 1)) != 1)
        _exit(1);
    execvp(argv[0], argv);
    int cause = errno;
    const char *reason = strerror(cause);
    if (cause == ENOENT && !strchr(argv[0], '/'))
        reason = "no such program on PATH";
    else if (cause == ENOENT && access(argv[0], F_OK) == 0)
        reason = "the interpreter or loader that it names is missing";
    say("cannot run %s: %s", argv[0], reason);
    _exit(cause == ENOENT || cause == ENOTDIR ? 127 : 126);
}

struct error *launch_prepare(char *const argv[], struct launch **out)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno("cannot start %s", argv[0]);
    AUTO_FD int theirs = ends[0];
    AUTO_FD int ours = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno("cannot start %s", argv[0]);
    if (pid == 0) {
        close(ours);
        run_child(argv, theirs);
    }
    *out = NEW(struct launch);
    **out = (struct launch){pid, TAKE_FD(ours), -1};
    return NULL;
}

pid_t launch_pid(const struct launch *launch)
{
    return launch->pid;
}

void launch_release(struct launch *launch)
{
    send(launch->go_fd, "", 1, MSG_NOSIGNAL);
    close(TAKE_FD(launch->go_fd));
}

void launch_ended(struct launch *launch, int status)
{
    launch->status = status;
}

int launch_wait(struct launch *launch)
{
    if (launch->go_fd >= 0)
        close(TAKE_FD(launch->go_fd));
    siginfo_t info;
    if (launch->status < 0)
        launch->status = TEMP_FAILURE_RETRY(waitid(P_PID, launch->pid, &info, WEXITED)) == 0
                             ? stop_classify(&info).number
                             : 1;
    return launch->status;
}

void launch_free(struct launch *launch)
{
    if (launch->go_fd >= 0)
        launch_wait(launch);
    free(launch);
}

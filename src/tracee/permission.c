#include "tracee/permission.h"

#include "base/file.h"
#include "base/text.h"
#include "tracee/memory.h"
#include "tracee/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>

bool permission_is_full(void)
{
    struct status ours;
    return procfs_status(getpid(), &ours) && ours.capabilities >> CAP_SYS_PTRACE & 1;
}

static int yama_scope(void)
{
    SCOPED(buffer) struct buffer text = {0};
    AUTO(error) struct error *err = file_read("/proc/sys/kernel/yama/ptrace_scope", 16, &text);
    return err ? 0 : (int)strtol(buffer_text(&text), NULL, 10);
}

static struct error *already_traced(pid_t tracer_thread)
{
    struct status tracer = {.pid = tracer_thread};
    char name[THREAD_NAME_SIZE] = "a debugger";
    procfs_status(tracer_thread, &tracer);
    procfs_name(tracer.pid, name);
    return error_new("%s (pid %d) already traces it; detach that first", name, tracer.pid);
}

static struct error *other_user(uid_t uid)
{
    char storage[1024];
    struct passwd entry;
    struct passwd *user = NULL;
    getpwuid_r(uid, &entry, storage, sizeof storage, &user);
    return error_new("it belongs to another user (%s, uid %u); run ptracer as that user or as root",
                     user ? user->pw_name : "unnamed", uid);
}

/* What stands between a user without CAP_SYS_PTRACE and the thread, or NULL. */
static struct error *explain_to_user(pid_t tid, const struct status *status)
{
    for (size_t i = 0; i < COUNT(status->uids); i++)
        if (status->uids[i] != getuid())
            return other_user(status->uids[i]);
    for (size_t i = 0; i < COUNT(status->gids); i++)
        if (status->gids[i] != getgid())
            return error_new("it runs in another group (gid %u); run ptracer in that group or as "
                             "root",
                             status->gids[i]);
    /* The kernel gives the files of a process that is not dumpable to root. */
    AUTO_FREE char *path = xasprintf("/proc/%d/mem", tid);
    struct stat file;
    if (stat(path, &file) == 0 && file.st_uid != getuid())
        return error_new("it is not dumpable (it asked not to be, or changed its user); only root "
                         "can trace it");
    if (status->capabilities)
        return error_new("it has capabilities that ptracer lacks; run ptracer as root");
    int scope = yama_scope();
    if (scope)
        return error_new("Yama's ptrace_scope is %d; run ptracer as root, %sor set "
                         "kernel.yama.ptrace_scope to 0",
                         scope, scope == 1 ? "start the program with 'ptracer run', " : "");
    return NULL;
}

struct error *permission_explain(pid_t tid, int number)
{
    struct status status;
    if (!procfs_status(tid, &status))
        return error_numbered(ESRCH, "no such process");
    if (status.tracer)
        return already_traced(status.tracer);
    if (yama_scope() == 3)
        return error_new("Yama's ptrace_scope is 3, which forbids tracing until the next boot");
    if (!permission_is_full())
        TRY(explain_to_user(tid, &status));
    return error_numbered(
        number,
        "the kernel refuses; a security module or a container's seccomp filter may forbid ptrace");
}

struct error *permission_check(pid_t pid)
{
    struct status status;
    if (!procfs_status(pid, &status))
        return error_new("no such process");
    if (status.pid != pid)
        return error_new("it is a thread of process %d; give that instead", status.pid);
    if (pid == getpid())
        return error_new("it is ptracer itself");
    pid_t tid = procfs_live_thread(pid);
    if (!tid || !procfs_status(tid, &status))
        return error_numbered(ESRCH, "it has exited");
    if (status.tracer)
        return already_traced(status.tracer);
    if (status.shadow_stack)
        return error_new("it runs with a shadow stack, which displaced calls would upset");
    struct memory memory;
    AUTO(error) struct error *err = memory_open(tid, &memory);
    memory_close(&memory);
    if (err && err->number == ESRCH)
        return error_numbered(ESRCH, "it is a kernel thread, or is exiting");
    return err ? permission_explain(tid, err->number) : NULL;
}

/* The name by which we reach what the thread calls `path`. */
static char *name_seen(pid_t tid, int directory, const char *path)
{
    static const char *const own[][2] = {
        {"/proc/self/", ""}, {"/proc/thread-self/", ""}, {"/dev/fd/", "fd/"}};
    for (size_t i = 0; i < COUNT(own); i++)
        if (text_starts_with(path, own[i][0]))
            return xasprintf("/proc/%d/%s%s", tid, own[i][1], path + strlen(own[i][0]));
    if (*path == '/')
        return xasprintf("/proc/%d/root%s", tid, path);
    if (directory == AT_FDCWD)
        return xasprintf("/proc/%d/cwd/%s", tid, path);
    return xasprintf("/proc/%d/fd/%d%s%s", tid, directory, *path ? "/" : "", path);
}

static bool is_program(const char *seen, struct stat *file)
{
    return stat(seen, file) == 0 && S_ISREG(file->st_mode) && access(seen, X_OK) == 0;
}

/* A script has the privileges of its interpreter. NULL for any other file. */
static char *interpreter_of(pid_t tid, const char *seen)
{
    char line[256] = "";
    AUTO_FD int fd = open(seen, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (read(fd, line, sizeof line - 1) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    char *name = line + 2 + strspn(line + 2, " \t");
    name[strcspn(name, " \t\n")] = 0;
    return name_seen(tid, AT_FDCWD, name);
}

bool permission_exec_gains(pid_t tid, int directory, const char *path)
{
    struct stat file;
    AUTO_FREE char *named = name_seen(tid, directory, path);
    AUTO_FREE char *interpreter = is_program(named, &file) ? interpreter_of(tid, named) : NULL;
    const char *seen = interpreter ? interpreter : named;
    return is_program(seen, &file) && ((file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
                                       (file.st_mode & S_ISGID && file.st_gid != getegid()) ||
                                       getxattr(seen, "security.capability", NULL, 0) > 0);
}

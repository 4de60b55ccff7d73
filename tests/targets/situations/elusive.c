/* Programs that are hard to get hold of. */
#include "hazard.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

static void *call_for_ever(void *unused)
{
    for (long x = 0;; x++) {
        REQUIRE(traced_leaf(x) == mix(x));
        sched_yield();
    }
    return unused;
}

static void *exec_self(void *unused)
{
    execl("/proc/self/exe", "elusive", "always_execing", "again", NULL);
    REQUIRE(false);
    return unused;
}

/* A worker execs the program anew as soon as it can, until the input ends. */
SCENARIO(always_execing)
{
    if (!arguments[0])
        print_line("ready %d", getpid());
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 1) {
        if (!read_request())
            return;
        print_line("ok");
    }
    start_thread(call_for_ever, NULL);
    start_thread(exec_self, NULL);
    call_for_ever(NULL);
}

/* Ends after as many microseconds as its argument says. */
SCENARIO(about_to_end)
{
    start_thread(call_for_ever, NULL);
    start_thread(call_for_ever, NULL);
    print_line("ready %d", getpid());
    usleep(atol(arguments[0]));
}

static void *serve_rounds(void *first)
{
    pthread_join((pthread_t)first, NULL);
    while (next_round())
        call_leaf(1);
    exit(0);
}

/* Its first thread ends at the first request, and another greets again. */
SCENARIO(handing_over)
{
    start_thread(serve_rounds, (void *)pthread_self());
    print_line("ready %d", getpid());
    read_request();
    pthread_exit(NULL);
}

/* The parent cannot be stopped until the child, which shares its code, has had its request. */
SCENARIO(inside_vfork)
{
    pid_t parent = getpid(), child = vfork();
    if (child == 0) {
        print_line("ready %d", parent);
        read_request();
        _exit(traced_leaf(1) != mix(1));
    }
    REQUIRE(status_of(child) == 0);
    do {
        call_leaf(2);
        print_expected_calls();
        print_line("ok");
    } while (read_request());
}

/* No stop tells of this child, and none reaches its parent until it has had its request. */
SCENARIO(cannot_be_stopped)
{
    mask_signal(SIG_BLOCK, SIGTRAP);
    while (next_request()) {
        pid_t child = syscall(SYS_clone, CLONE_VFORK | CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);
        if (child == 0)
            syscall(SYS_exit, write(1, "stuck\n", 6) != 6 || read(0, &(char){0}, 1) != 1);
        REQUIRE(status_of(child) == 0);
    }
}

/* As programs that hold keys do. An ordinary user's tracer cannot open a new child's memory then.
 */
SCENARIO(turning_undumpable)
{
    while (next_round()) {
        REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
        pid_t child = fork();
        call_leaf(2);
        if (child == 0)
            _exit(0);
        REQUIRE(status_of(child) == 0);
    }
}

static void *pause_for_ever(void *unused)
{
    while (pause())
        ;
    return unused;
}

static bool is_traced(void)
{
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    REQUIRE(file && fread(status, 1, sizeof status - 1, file) && fclose(file) == 0);
    return atoi(strstr(status, "TracerPid:") + strlen("TracerPid:"));
}

/* The exec waits for the threads that are seized already, and the next seize waits for the exec. */
SCENARIO(execs_once_seized)
{
    if (arguments[0]) {
        while (read_request())
            print_line("ok");
        return;
    }
    for (int i = 0; i < 2000; i++)
        start_thread(pause_for_ever, NULL);
    print_line("ready %d", getpid());
    while (!is_traced())
        ;
    execl("/proc/self/exe", "elusive", "execs_once_seized", "again", NULL);
}

/* A hold leaves this thread asleep, and it wakes in the middle of the arming. */
static void *fork_between_waits(void *unused)
{
    for (int poller = epoll_create(1);;) {
        int status;
        epoll_wait(poller, &(struct epoll_event){0}, 1, 1);
        if (fork() == 0) {
            usleep(50000);
            _exit(traced_leaf(1) != mix(1));
        }
        while (waitpid(-1, &status, WNOHANG) > 0)
            REQUIRE(status == 0);
    }
    return unused;
}

SCENARIO(forks_between_waits)
{
    start_thread(fork_between_waits, NULL);
    while (next_round())
        usleep(60000);
}

static void *fork_for_ever(void *unused)
{
    for (;;)
        if (fork() == 0)
            _exit(traced_leaf(1) != mix(1));
    return unused;
}

/* The exit kills a thread inside its fork, so that no stop tells of the child. */
SCENARIO(exits_while_it_forks)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    while (next_round()) {
        for (int i = 0; i < 20; i++) {
            if (fork() == 0) {
                start_thread(fork_for_ever, NULL);
                usleep(1000 + 50 * i);
                _exit(0);
            }
            for (int status; wait(&status) > 0;)
                REQUIRE(status == 0);
        }
    }
}

/* The child says its id, and forks at the next request. It is killed, and its own child is not. */
SCENARIO(killed_as_it_forks)
{
    REQUIRE(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    while (next_round()) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            print_line("%d", getpid());
            read_request();
            _exit(fork() == 0 && traced_leaf(1) != mix(1));
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == SIGKILL);
        REQUIRE(wait(&status) > 0 && status == 0);
    }
}

static int call_as_a_process(void *unused)
{
    while (!unused && traced_leaf(1) == mix(1))
        usleep(1000);
    return 1;
}

SCENARIO(shares_its_memory)
{
    static char stack[1 << 16];
    pid_t sharer = clone(call_as_a_process, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
    while (next_round())
        REQUIRE(waitpid(sharer, NULL, WNOHANG) == 0);
    kill(sharer, SIGKILL);
}

/* Programs that are hard to get hold of. */
#include "hazard.h"

#include <poll.h>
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

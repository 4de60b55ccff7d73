/* The decisions of src/tracee that need no process. */
#include "check.h"
#include "tracee/maps.h"
#include "tracee/seccomp.h"
#include "tracee/stop.h"

#include <sys/ptrace.h>

static struct stop classify(int code, int status)
{
    siginfo_t info = {.si_code = code};
    info.si_pid = 7;
    info.si_status = status;
    return stop_classify(&info);
}

TEST(stops)
{
    CHECK_EQ(classify(CLD_TRAPPED, SIGTRAP).kind, STOP_SIGNAL);
    CHECK_EQ(classify(CLD_TRAPPED, SIGTRAP | 0x80).kind, STOP_SYSCALL);
    CHECK_EQ(classify(CLD_TRAPPED, SIGTRAP | PTRACE_EVENT_STOP << 8).kind, STOP_QUIET);
    CHECK_EQ(classify(CLD_TRAPPED, SIGTSTP | PTRACE_EVENT_STOP << 8).kind, STOP_GROUP);
    CHECK_EQ(classify(CLD_TRAPPED, SIGTRAP | PTRACE_EVENT_VFORK << 8).kind, STOP_VFORK);
    CHECK_EQ(classify(CLD_EXITED, 3).number, 3);
    CHECK_EQ(classify(CLD_DUMPED, SIGSEGV).number, 128 + SIGSEGV);
}

static void add(struct maps *maps, remote_addr start, remote_addr end, const char *path)
{
    vec_push(&maps->list, (struct mapping){.span = {start, end}, .path = path});
}

TEST(a_gap_is_below_the_code_then_far_above_the_heap_and_never_under_the_stack)
{
    const uint64_t size = 0x1fd000;
    const uint64_t reach = 1 << 30;
    struct span code = {0x400000, 0x500000};
    struct span high = {0x7ffe00100000, 0x7ffe00101000};
    SCOPED(maps) struct maps maps = {0};
    add(&maps, code.start, code.end, "/program");
    add(&maps, 0x900000, 0x921000, "[heap]");
    add(&maps, 0x7ffe00000000, high.start, "[stack]");
    add(&maps, high.start, high.end, "[vdso]");
    CHECK_EQ(maps_find_gap(&maps, code, reach, size), code.start - 0x1000 - size);
    CHECK_EQ(maps_find_gap(&maps, high, reach, size), 0);
    maps.list.items[2].path = "/library";
    CHECK_EQ(maps_find_gap(&maps, code, reach, 0x400000), code.start + reach - 0x400000);
}

TEST(our_own_mappings)
{
    SCOPED(maps) struct maps maps = {0};
    CHECK_OK(maps_read(getpid(), &maps));
    const struct mapping *code = maps_find(&maps, (uintptr_t)add);
    CHECK(code && code->executable && !code->writable && !code->shared && code->inode);
    CHECK(strstr(code->path, "tracee_decisions"));
    CHECK(!maps_find(&maps, 0));
}

TEST(a_filter_that_forbids_executable_mappings)
{
    const struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 9, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 4),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct seccomp_data call = {.nr = 9, .args = {0, 0, 5}};
    CHECK_EQ(seccomp_evaluate(program, COUNT(program), &call), SECCOMP_RET_TRAP);
    call.args[2] = 3;
    CHECK_EQ(seccomp_evaluate(program, COUNT(program), &call), SECCOMP_RET_ALLOW);
    CHECK_EQ(seccomp_evaluate(program, 2, &call), SECCOMP_RET_KILL);
}

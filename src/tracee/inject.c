#include "tracee/inject.h"

#include "arch/guard.h"
#include "base/clock.h"
#include "tracee/seccomp.h"
#include "tracee/stop.h"
#include "tracee/tracee.h"

#include <errno.h>
#include <linux/rseq.h>
#include <sys/syscall.h>

#define PATIENCE (3 * SECOND)

/* The end of the vDSO is padding, and belongs to no file. */
remote_addr gate_usual_place(const struct layout *layout)
{
    vec_foreach(module, &layout->modules)
        if (!module->inode)
            return module->span.end + -module->span.end % ARCH_PAGE_SIZE - GATE_SIZE;
    return 0;
}

static bool try_vdso(const struct memory *memory, remote_addr address, struct gate *gate)
{
    static const uint8_t zeros[GATE_SIZE];
    struct bytes code = arch_gate_code();
    uint8_t found[GATE_SIZE];
    if (!address || memory_peek(memory, address, found, GATE_SIZE) != GATE_SIZE)
        return false;
    if (memcmp(found, zeros, GATE_SIZE) != 0 && memcmp(found, code.data, code.len) != 0)
        return false;
    *gate = (struct gate){.address = address};
    return true;
}

/* What is left of the last page of a module's code. */
static bool try_slack(const struct memory *memory, const struct module *module, struct gate *gate)
{
    uint64_t slack = -module->text.end % ARCH_PAGE_SIZE;
    remote_addr address = module->text.end + slack - GATE_SIZE;
    if (slack < GATE_SIZE || memory_peek(memory, address, gate->original, GATE_SIZE) != GATE_SIZE)
        return false;
    gate->address = address;
    return true;
}

struct error *gate_open(const struct memory *memory, const struct layout *layout, struct gate *gate)
{
    bool found = gate->address || try_vdso(memory, gate_usual_place(layout), gate);
    for (size_t i = 0; i < layout->modules.len && !found; i++)
        found = try_slack(memory, &layout->modules.items[i], gate);
    if (!found)
        return error_new("it has no spare executable bytes");
    struct bytes code = arch_gate_code();
    struct error *err = memory_write(memory, gate->address, code.data, code.len);
    if (err)
        gate->address = 0;
    return err;
}

struct error *gate_close(const struct memory *memory, struct gate *gate)
{
    remote_addr address = gate->address;
    gate->address = 0;
    return address ? memory_write(memory, address, gate->original, GATE_SIZE) : NULL;
}

static bool is_allowed(pid_t tid, remote_addr gate, const uint64_t call[7], const uint64_t *undo)
{
    /* The gate makes this second call if the tracer dies. */
    const uint64_t restore_mask[7] = {SYS_rt_sigprocmask, SIG_SETMASK, gate, 0, sizeof(uint64_t)};
    struct status status; /* read once for the three, since the target is waiting */
    if (procfs_status(tid, &status) && seccomp_is_as_ours(&status))
        return true;
    return seccomp_allows(tid, call, gate) && seccomp_allows(tid, restore_mask, gate) &&
           (!undo || seccomp_allows(tid, undo, gate));
}

/* The kernel would abort a restartable sequence on resuming, but cannot see it from the gate. */
static void abort_sequence(const struct memory *memory, pid_t tid, struct regs *regs)
{
    remote_addr area = tracee_rseq(tid);
    remote_addr current = 0;
    struct rseq_cs sequence;
    if (area && memory_read(memory, area + offsetof(struct rseq, rseq_cs), &current, 8) &&
        current && memory_read(memory, current, &sequence, sizeof sequence) &&
        arch_pc(regs) - sequence.start_ip < sequence.post_commit_offset)
        arch_set_pc(regs, sequence.abort_ip);
}

static struct error *ended(void)
{
    return error_numbered(ESRCH, "the thread has ended");
}

/*
 * With every other signal blocked, only SIGSTOP can come between, and it is passed on. Unless it
 * `resumes` first, the stop that the thread is in counts.
 */
static bool run_to(pid_t tid, enum stop_kind wanted, bool resumes)
{
    for (int number = 0;; resumes = true) {
        if (wanted == STOP_QUIET)
            tracee_interrupt(tid);
        if (resumes)
            tracee_resume(tid, wanted == STOP_QUIET ? RESUME_RUN : RESUME_TO_SYSCALL, number);
        struct stop stop = stop_await(tid, UINT64_MAX);
        enum stop_kind kind = stop.kind == STOP_GROUP ? STOP_QUIET : stop.kind;
        if (kind == wanted)
            return true;
        if (kind != STOP_QUIET && kind != STOP_SIGNAL)
            return false;
        number = kind == STOP_SIGNAL ? stop.number : 0;
    }
}

/* A thread in a frozen cgroup comes to quiet stops, and to no other. Returns false if it is one. */
static bool is_runnable(pid_t tid)
{
    tracee_resume(tid, RESUME_TO_SYSCALL, 0);
    if (stop_await(tid, clock_now() + PATIENCE).kind != STOP_NONE)
        return true;
    tracee_interrupt(tid);
    return stop_await(tid, UINT64_MAX).kind != STOP_QUIET;
}

/* Whichever step is the tracer's last, the gate finishes the job: so the registers come first. */
static struct error *pass_gate(pid_t tid, const struct regs *own, uint64_t mask, struct regs *regs)
{
    if (!tracee_set_regs(tid, regs))
        return ended();
    tracee_set_mask(tid, ~UINT64_C(0));
    bool runs = is_runnable(tid);
    if (runs && !(run_to(tid, STOP_SYSCALL, false) && run_to(tid, STOP_SYSCALL, true) &&
                  tracee_regs(tid, regs) && run_to(tid, STOP_QUIET, true)))
        return ended();
    tracee_set_mask(tid, mask);
    if (!tracee_set_regs(tid, own))
        return ended();
    return runs ? NULL : error_numbered(ETIMEDOUT, "it does not run; is it frozen or paused?");
}

struct error *inject_syscall(const struct memory *memory, const struct gate *gate, pid_t tid,
                             struct injection *injection)
{
    struct {
        struct gate_frame frame;
        uint8_t data[INJECT_MAX_DATA];
    } before, during = {0};
    _Static_assert(INJECT_MAX_DATA + ARCH_RED_ZONE <= GUARD_GATE_CLEARANCE, "no room for data");
    struct regs own;
    if (!tracee_regs(tid, &own))
        return ended();
    abort_sequence(memory, tid, &own);

    uint64_t call[7];
    for (unsigned i = 0; i < COUNT(call); i++)
        call[i] = injection->call[i] +
                  (injection->pointers >> i & 1 ? arch_sp(&own) - GUARD_GATE_CLEARANCE : 0);
    if (tracee_dispatch(tid) == DISPATCH_BLOCKING)
        return error_numbered(EPERM, "the program handles its own system calls");
    if (!is_allowed(tid, gate->address, call, injection->undo))
        return error_numbered(EPERM,
                              "a seccomp filter might forbid the system calls that this takes");
    uint64_t mask = tracee_mask(tid);
    struct regs regs = own;
    arch_gate_enter(&regs, mask, gate->address, call, &during.frame);
    if (injection->size)
        memcpy(during.data, injection->data, injection->size);

    /* The bytes are put back because a goroutine's stack can end, and another begin, there. */
    remote_addr stack = arch_sp(&regs);
    if (memory_peek(memory, stack, &before, sizeof before) != sizeof before ||
        !memory_store(memory, stack, &during, sizeof during))
        return error_numbered(EFAULT, "the thread's stack is full");
    TRY(pass_gate(tid, &own, mask, &regs));
    injection->result = arch_syscall_result(&regs);
    if (injection->size)
        memory_peek(memory, stack + sizeof during.frame, injection->data, injection->size);
    return memory_write(memory, stack, &before, sizeof before);
}

#include "tracee/seccomp.h"

#include "arch/guard.h"
#include "tracee/tracee.h"

#include <errno.h>

bool seccomp_is_as_ours(const struct status *status)
{
    struct status ours;
    if (status->seccomp_mode != SECCOMP_MODE_FILTER)
        return status->seccomp_mode == SECCOMP_MODE_DISABLED;
    return status->seccomp_filters && procfs_status(getpid(), &ours) &&
           ours.seccomp_filters == status->seccomp_filters;
}

static bool calculate(unsigned operation, uint32_t *a, uint32_t operand)
{
    switch (operation) {
    case BPF_ADD:
        *a += operand;
        return true;
    case BPF_SUB:
        *a -= operand;
        return true;
    case BPF_AND:
        *a &= operand;
        return true;
    case BPF_OR:
        *a |= operand;
        return true;
    case BPF_LSH:
        *a <<= operand % 32;
        return true;
    case BPF_RSH:
        *a >>= operand % 32;
        return true;
    default:
        return false;
    }
}

static uint32_t jump_distance(struct sock_filter step, uint32_t a, uint32_t operand)
{
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:
        return a == operand ? step.jt : step.jf;
    case BPF_JGT:
        return a > operand ? step.jt : step.jf;
    case BPF_JGE:
        return a >= operand ? step.jt : step.jf;
    case BPF_JSET:
        return a & operand ? step.jt : step.jf;
    default:
        return step.k;
    }
}

static bool load(struct sock_filter step, const struct seccomp_data *data, const uint32_t *words,
                 uint32_t *into)
{
    unsigned mode = BPF_MODE(step.code);
    if (mode == BPF_ABS && step.k <= sizeof *data - sizeof *into)
        memcpy(into, (const char *)data + step.k, sizeof *into);
    else if (mode == BPF_MEM || mode == BPF_IMM)
        *into = mode == BPF_MEM ? words[step.k % BPF_MEMWORDS] : step.k;
    else
        return false;
    return true;
}

uint32_t seccomp_evaluate(const struct sock_filter *program, size_t length,
                          const struct seccomp_data *data)
{
    uint32_t words[BPF_MEMWORDS] = {0};
    uint32_t a = 0;
    uint32_t x = 0;
    bool understood = true;
    for (size_t at = 0; at < length && understood; at++) {
        struct sock_filter step = program[at];
        unsigned kind = BPF_CLASS(step.code);
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
        if (kind == BPF_RET)
            return BPF_RVAL(step.code) == BPF_A ? a : step.k;
        if (kind == BPF_LD || kind == BPF_LDX)
            understood = load(step, data, words, kind == BPF_LD ? &a : &x);
        else if (kind == BPF_ST || kind == BPF_STX)
            words[step.k % BPF_MEMWORDS] = kind == BPF_ST ? a : x;
        else if (kind == BPF_ALU)
            understood = calculate(BPF_OP(step.code), &a, operand);
        else if (kind == BPF_JMP)
            at += jump_distance(step, a, operand);
        else if (BPF_MISCOP(step.code) == BPF_TAX)
            x = a;
        else
            a = x;
    }
    return SECCOMP_RET_KILL;
}

bool seccomp_allows(pid_t tid, const uint64_t call[7], remote_addr pc)
{
    struct status status;
    if (!procfs_status(tid, &status) || tracee_dispatch(tid) == DISPATCH_BLOCKING)
        return false;
    if (seccomp_is_as_ours(&status))
        return true;
    struct seccomp_data data = {(int)call[0], arch_audit_id(), pc, {0}};
    memcpy(data.args, call + 1, sizeof data.args);
    AUTO_FREE struct sock_filter *program = xcalloc(BPF_MAXINSNS, sizeof *program);
    for (unsigned index = 0;; index++) {
        long length = tracee_filter(tid, index, program);
        if (length < 0)
            return errno == ENOENT && index > 0;
        uint32_t action = seccomp_evaluate(program, length, &data) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
}

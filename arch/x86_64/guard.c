#include "arch/guard.h"

#include <linux/audit.h>
#include <sys/syscall.h>

_Static_assert(offsetof(struct guard_header, action) == GUARD_HEADER_ACTION, "layout");
_Static_assert(offsetof(struct guard_header, may_heal) == GUARD_HEADER_MAY_HEAL, "layout");
_Static_assert(offsetof(struct guard_header, arenas) == GUARD_HEADER_ARENAS, "layout");
_Static_assert(sizeof(struct guard_header) <= GUARD_CODE_AT, "layout");
_Static_assert(offsetof(struct guard_slot, address) == GUARD_SLOT_ADDRESS, "layout");
_Static_assert(offsetof(struct guard_slot, original) == GUARD_SLOT_ORIGINAL, "layout");
_Static_assert(offsetof(struct guard_slot, turn) == GUARD_SLOT_TURN, "layout");
_Static_assert(sizeof(struct guard_slot) == GUARD_SLOT_SIZE, "layout");

extern const uint8_t x86_guard[], x86_guard_restorer[], x86_guard_end[];
extern const uint8_t x86_gate[], x86_gate_end[];

static size_t distance(const uint8_t *from, const uint8_t *to)
{
    return (uintptr_t)to - (uintptr_t)from;
}

struct bytes arch_guard_code(void)
{
    return bytes_of(x86_guard, distance(x86_guard, x86_guard_end));
}

size_t arch_guard_restorer(void)
{
    return distance(x86_guard, x86_guard_restorer);
}

siginfo_t arch_guard_tag(const struct regs *regs, uint64_t mask)
{
    siginfo_t tag = {.si_signo = SIGTRAP, .si_code = GUARD_TAG_CODE};
    memcpy((char *)&tag + GUARD_TAG_PC, &regs->gp.rip, 8);
    memcpy((char *)&tag + GUARD_TAG_RESULT, &regs->gp.rax, 8);
    memcpy((char *)&tag + GUARD_TAG_MASK, &mask, 8);
    return tag;
}

struct bytes arch_gate_code(void)
{
    return bytes_of(x86_gate, distance(x86_gate, x86_gate_end));
}

/* What the kernel would do, on the way back to the program, with a call that was interrupted. */
static void apply_restart(struct regs *regs)
{
    long number = arch_syscall_current(regs);
    long error = -arch_syscall_result(regs);
    if (number >= 0 && error >= ERESTARTSYS && error <= ERESTARTNOHAND)
        arch_repeat_syscall(regs, regs->gp.rip - ARCH_SYSCALL_SIZE, number);
    else if (number >= 0 && error == ERESTART_RESTARTBLOCK)
        arch_repeat_syscall(regs, regs->gp.rip - ARCH_SYSCALL_SIZE, SYS_restart_syscall);
}

void arch_gate_enter(struct regs *regs, uint64_t mask, remote_addr gate, const uint64_t call[7],
                     struct gate_frame *frame)
{
    struct user_regs_struct *gp = &regs->gp;
    apply_restart(regs);
    *frame = (struct gate_frame){{mask, gp->rax, gp->rdi, gp->rsi, gp->rdx, gp->r10, gp->r8, gp->r9,
                                  gp->rcx, gp->r11, gp->rip}};
    gp->rsp -= GUARD_GATE_CLEARANCE + sizeof *frame;
    gp->orig_rax = -1;
    arch_repeat_syscall(regs, gate, (long)call[0]);
    for (unsigned i = 0; i < 6; i++)
        arch_set_syscall_argument(regs, i, call[i + 1]);
}

uint32_t arch_audit_id(void)
{
    return AUDIT_ARCH_X86_64;
}

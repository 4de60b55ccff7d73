#include "arch/arch.h"

#include <ucontext.h>

enum {
    USER64_CS = 0x33,
    ARCH_SHSTK_ENABLE = 0x5001
};

remote_addr arch_pc(const struct regs *regs)
{
    return regs->gp.rip;
}

remote_addr arch_sp(const struct regs *regs)
{
    return regs->gp.rsp;
}

remote_addr arch_thread_pointer(const struct regs *regs)
{
    return regs->gp.fs_base;
}

void arch_set_pc(struct regs *regs, remote_addr pc)
{
    regs->gp.rip = pc;
}

void arch_set_sp(struct regs *regs, remote_addr sp)
{
    regs->gp.rsp = sp;
}

remote_addr arch_trap_address(const struct regs *regs)
{
    return regs->gp.rip - sizeof(trap_word);
}

bool arch_is_native(const struct regs *regs)
{
    return regs->gp.cs == USER64_CS;
}

remote_addr arch_frame_at_entry(const struct regs *regs)
{
    return regs->gp.rsp;
}

remote_addr arch_frame_after_return(const struct regs *regs)
{
    return regs->gp.rsp - 8;
}

void arch_pretend_call(struct regs *regs)
{
    regs->gp.rsp -= 8;
}

void arch_pretend_return(struct regs *regs, remote_addr to)
{
    regs->gp.rsp += 8;
    regs->gp.rip = to;
}

uint64_t arch_pointer_argument(const struct regs *regs, unsigned index)
{
    /* Functions and system calls differ only in the fourth. */
    return index == 3 ? regs->gp.rcx : arch_syscall_argument(regs, index);
}

uint64_t arch_pointer_result(const struct regs *regs)
{
    return regs->gp.rax;
}

remote_addr arch_goroutine(const struct regs *regs)
{
    return regs->gp.r14;
}

remote_addr arch_goroutine_slot(const struct regs *regs)
{
    return regs->gp.fs_base - 8;
}

long arch_syscall_ahead(const struct regs *regs)
{
    return (int)regs->gp.rax;
}

long arch_syscall_current(const struct regs *regs)
{
    return (int)regs->gp.orig_rax;
}

uint64_t arch_syscall_argument(const struct regs *regs, unsigned index)
{
    const struct user_regs_struct *gp = &regs->gp;
    return (uint64_t[]){gp->rdi, gp->rsi, gp->rdx, gp->r10, gp->r8, gp->r9}[index];
}

void arch_set_syscall_argument(struct regs *regs, unsigned index, uint64_t value)
{
    struct user_regs_struct *gp = &regs->gp;
    *(unsigned long long *[]){&gp->rdi, &gp->rsi, &gp->rdx, &gp->r10, &gp->r8, &gp->r9}[index] =
        value;
}

long arch_syscall_result(const struct regs *regs)
{
    return (long)regs->gp.rax;
}

void arch_set_syscall_result(struct regs *regs, long result)
{
    regs->gp.rax = result;
}

bool arch_syscall_is_rewound(const struct regs *regs)
{
    return regs->gp.rax == regs->gp.orig_rax && !arch_came_from_syscall(regs, regs->gp.rip);
}

bool arch_came_from_syscall(const struct regs *regs, remote_addr end)
{
    return regs->gp.rcx == end; /* the instruction leaves that there */
}

void arch_return_to_syscall(struct regs *regs, remote_addr end, long number)
{
    regs->gp.rip = regs->gp.rcx = end;
    regs->gp.orig_rax = number;
}

void arch_repeat_syscall(struct regs *regs, remote_addr address, long number)
{
    regs->gp.rip = address;
    regs->gp.rax = number;
}

bool arch_asks_for_shadow_stack(const struct regs *regs)
{
    return arch_syscall_ahead(regs) == ARCH_SYS_FEATURES && regs->gp.rdi == ARCH_SHSTK_ENABLE;
}

static uint64_t context_word(const struct context *context, size_t offset)
{
    return context->words[offset / sizeof(uint64_t)];
}

remote_addr arch_context_pc(const struct context *context)
{
    _Static_assert(offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]) < sizeof *context, "too short");
    return context_word(context, offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]));
}

remote_addr arch_context_sp(const struct context *context)
{
    return context_word(context, offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]));
}

struct span arch_context_stack(const struct context *context)
{
    remote_addr start = context_word(context, offsetof(ucontext_t, uc_stack.ss_sp));
    return (struct span){start,
                         start + context_word(context, offsetof(ucontext_t, uc_stack.ss_size))};
}

remote_addr arch_context_mask_address(remote_addr context)
{
    return context + offsetof(ucontext_t, uc_sigmask);
}

remote_addr arch_handler_context(const struct regs *regs)
{
    return regs->gp.rdx;
}

remote_addr arch_returning_context(const struct regs *regs)
{
    return regs->gp.rsp;
}

#include "arch/x86_64/abi_registers.h"

#include <stdio.h>
#include <strings.h>

#define GENERAL(name)                                  \
    {                                                  \
#name, offsetof(struct user_regs_struct, name) \
    }

static const struct {
    const char *name;
    size_t offset;
} general[] = {
    GENERAL(rax), GENERAL(rdx), GENERAL(rcx), GENERAL(rbx), GENERAL(rsi), GENERAL(rdi),
    GENERAL(rbp), GENERAL(rsp), GENERAL(r8),  GENERAL(r9),  GENERAL(r10), GENERAL(r11),
    GENERAL(r12), GENERAL(r13), GENERAL(r14), GENERAL(r15), GENERAL(rip),
};

unsigned abi_register_size(unsigned reg)
{
    return reg < XMM0 ? ABI_WORD : reg < REGISTER_COUNT ? ABI_REGISTER_MAX_SIZE : 0;
}

bool abi_register_is_float(unsigned reg)
{
    return reg >= XMM0;
}

bool abi_register_is_extended(unsigned reg)
{
    return reg == ST0 || reg == ST1;
}

bool abi_register_is_preserved(unsigned reg)
{
    return reg == RBX || reg == RBP || (reg >= R12 && reg <= R15);
}

bool abi_register_named(const char *name, unsigned *reg)
{
    for (*reg = 0; *reg < REGISTER_COUNT; ++*reg) {
        char numbered[16];
        snprintf(numbered, sizeof numbered, "%s%u", *reg < ST0 ? "xmm" : "st",
                 *reg - (*reg < ST0 ? XMM0 : ST0));
        if (strcasecmp(name, *reg < XMM0 ? general[*reg].name : numbered) == 0)
            return true;
    }
    return false;
}

void abi_read_register(const struct regs *regs, const struct fpregs *fpregs, unsigned reg,
                       void *into, size_t size)
{
    if (reg < XMM0)
        memcpy(into, (const char *)&regs->gp + general[reg].offset, size);
    else if (reg < ST0)
        memcpy(into, (const char *)fpregs->fp.xmm_space + (reg - XMM0) * ABI_REGISTER_MAX_SIZE,
               size);
    else
        memcpy(into, (const char *)fpregs->fp.st_space + (reg - ST0) * ABI_REGISTER_MAX_SIZE, size);
}

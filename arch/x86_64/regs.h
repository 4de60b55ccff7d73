/* The x86-64 part of arch.h. Only files under arch/ look inside these. */
#pragma once

#include <sys/user.h>

/** The kernel's NT_PRSTATUS register set. */
struct regs {
    struct user_regs_struct gp;
};

/** The kernel's NT_PRFPREG register set. */
struct fpregs {
    struct user_fpregs_struct fp;
};

/* The DWARF numbers of the registers. */
#pragma once

#include "arch/abi.h"

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP,
    XMM0,
    ST0 = XMM0 + 16,
    ST1,
    REGISTER_COUNT,
};

/* What the rest of ptracer knows of the processor. */
#pragma once

#include "arch/x86_64/regs.h"
#include "model/address.h"

remote_addr arch_pc(const struct regs *regs);
remote_addr arch_sp(const struct regs *regs);
remote_addr arch_thread_pointer(const struct regs *regs);

/*
 * The relay is a few instructions in a target that stand in for a system call of the program's.
 * They poll a descriptor, may then make one call on it, work out the program's result, and go back.
 * They need no tracer. The assembly includes this file for its offsets. A later ptracer reads the
 * frame, and knows its layout by the code.
 */
#pragma once

#define RELAY_SP 0
#define RELAY_ARGUMENTS 8
#define RELAY_PC 32
#define RELAY_PC_IF_MORE 40
#define RELAY_IF_MORE 48
#define RELAY_IF_ZERO 56
#define RELAY_IF_FAILED 64
#define RELAY_THEN 72
#define RELAY_VETOES 96
#define RELAY_EVENTS 106

#ifndef __ASSEMBLER__

#include "arch/arch.h"
#include "base/bytes.h"

#include <poll.h>

/** At the stack pointer of a thread in the relay. */
struct relay_frame {
    remote_addr sp;
    uint64_t arguments[3]; /* the program's; the relay's calls have no more than that */
    remote_addr pc;        /* after the program's system call instruction */

    /* By the result of the relay's last call. One above zero is added to `if_more`. */
    remote_addr pc_if_more;
    int64_t if_more, if_zero, if_failed;

    uint64_t then[3]; /* a call's number, or 0, and its arguments after the descriptor */
    uint32_t vetoes;  /* events after which it is not made, and counts as returning 0 */
    struct pollfd poll;

    /* For the tracer only. */
    int64_t number;    /* the program's call */
    uint64_t deadline; /* of a wait, on the monotonic clock; 0 for a transfer */
};

/** It begins with the system call instruction that polls. */
struct bytes arch_relay_code(void);

/** Makes `frame` send the thread back to make its own call again, if the poll returns 1. */
void arch_relay_repeat(struct relay_frame *frame);

enum relay_stage {
    RELAY_WAITING,  /* it has done nothing that cannot be done again */
    RELAY_ANSWERED, /* with `result` */
    RELAY_DONE,     /* the frame is gone; `regs` have been moved to the program's code */
};

/** For a stopped thread that stands `offset` bytes into the code. */
enum relay_stage arch_relay_stage(struct regs *regs, size_t offset, long *result);

#endif
